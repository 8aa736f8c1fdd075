PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m uv pip install --quiet --compile-bytecode --python $(BIN)/python

.PHONY: demo test test-slow lint docs bench extras

demo: $(VENV)/.installed
	$(BIN)/gbm run --source demo

test: $(VENV)/.installed-dev
	$(BIN)/pytest -q -n auto --dist loadfile -m "not slow"

test-slow: $(VENV)/.installed-dev
	$(BIN)/pytest -q -n auto --dist loadfile -m slow

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.installed-docs
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict
	@echo "The manual is in site/. To read and search it, run: $(BIN)/mkdocs serve"

bench: $(VENV)/.installed
	$(BIN)/python -m benchmarks.race

# pip, unlike uv, takes a CPU build of PyTorch where the machine is set up with one.
extras: $(VENV)/.installed-dev
	$(BIN)/python -m pip install --quiet torch==2.13.0
	$(INSTALL) -e ".[prophet,torch]"

$(VENV)/.uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet uv
	touch $@

$(VENV)/.installed: pyproject.toml $(VENV)/.uv
	$(INSTALL) -e .
	touch $@

$(VENV)/.installed-docs: pyproject.toml $(VENV)/.uv
	$(INSTALL) -e ".[docs]"
	touch $@ $(VENV)/.installed

$(VENV)/.installed-dev: pyproject.toml $(VENV)/.uv
	$(INSTALL) -e ".[dev]"
	touch $@ $(VENV)/.installed
