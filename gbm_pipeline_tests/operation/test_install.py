import os
import subprocess
import sys
import zipfile

import nbformat
import pytest
from nbclient import NotebookClient

from gbm_pipeline_tests.support import ROOT


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A folder with the wheel unpacked in it, as pip would."""
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder / "site")
    return folder / "site"


@pytest.mark.slow
def test_the_wheel_runs_outside_the_checkout(site, tmp_path):
    assert [path.name for path in site.iterdir() if path.suffix != ".dist-info"] == ["gbm_pipeline"]

    script = """
import sys
from importlib.metadata import Distribution
import gbm_pipeline
site = sys.argv.pop(1)
assert gbm_pipeline.__file__.startswith(site)
next(Distribution.discover(path=[site])).entry_points["gbm"].load()()
"""
    small = ["--set", "demo.stocks=30", "--set", "demo.months=28"]
    command = [sys.executable, "-c", script, site, "run", "--source", "demo", *small]
    done = subprocess.run(command, cwd=tmp_path, env={**os.environ, "PYTHONPATH": site}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Synthetic data" in (tmp_path / "data/report.html").read_text()


@pytest.mark.slow
def test_the_example_notebook_goes_from_a_dataframe_to_a_verdict_on_the_wheel(site, tmp_path, monkeypatch):
    notebook = nbformat.read(ROOT / "examples/quickstart.ipynb", as_version=4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs or cell.execution_count for cell in cells)
    first_run = next(cell for cell in cells if "gbm_pipeline.run(" in cell.source)
    assert cells.index(first_run) == 1 and len(first_run.source.splitlines()) < 10

    notebook.cells.append(nbformat.v4.new_code_cell(f"assert gbm_pipeline.__file__.startswith({str(site)!r})"))
    monkeypatch.setenv("PYTHONPATH", str(site))
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()

    assert not [output for cell in cells for output in cell.outputs if output.output_type == "stream"]
    progress, verdict = (output["data"]["text/html"] for output in first_run.outputs)
    assert "monthly fits" in progress and "Verdict on ridge" in verdict and "Synthetic data" in verdict
    assert cells[-1].outputs[0]["data"]["text/plain"] == "True"
