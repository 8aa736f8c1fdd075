"""A developer edits a copy of the package, and runs it on a directory that the unedited one made."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import grimp
import pytest

from gbm_pipeline.common.code_versions import imports_of
from gbm_pipeline.results import Results
from gbm_pipeline_tests.operation.helpers import LAST
from gbm_pipeline_tests.support import ROOT, gbm, invoke

SETTINGS = """
source = '{source}'
models = ["ridge"]
model.min_months = 3
costs.borrow_bps = 70
portfolio.gates = [{{ series = "VIXCLS", above = 15 }}]
"""
SPREAD, LAST_RETURN = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs/development.md").read_text())
"""The manual's examples of an asset and of a factor."""

SQUARES = """
import numpy as np
from gbm_pipeline.models.learner import Learner

class Squares(Learner):
    @classmethod
    def fit(cls, data, rows, options):
        weights = np.linalg.lstsq(data.values[rows].astype(float) ** 2, data.label[rows])[0]
        return weights.tobytes(), np.abs(weights)

    def predict(self, values):
        return np.tanh((values**2 * np.frombuffer(self.saved)).sum(1))
"""


@dataclass
class Developer:
    package: Path
    project: Path

    def edit(self, file, pattern, replacement):
        text, count = re.subn(pattern, replacement, (self.package / file).read_text())
        assert count, f"{file} no longer holds {pattern}"
        (self.package / file).write_text(text)

    def gbm(self, *arguments):
        return gbm(*arguments, cwd=self.project, env={"PYTHONPATH": str(self.package.parent), "COLUMNS": "200"})

    def due(self):
        """The assets of which `gbm status` finds any month stale or missing."""
        rows = re.findall(r"(?m)^([a-z_]+) +\d+ +(\d+) +(\d+)\b", self.gbm("status").stdout)
        assert len(rows) > 10
        return {asset for asset, stale, missing in rows if int(stale) or int(missing)}

    def value(self, sql):
        return self.gbm("query", sql, "--csv").stdout.split()[-1]


@pytest.fixture
def developer(made_once, tiny_source, tmp_path):
    def make(folder):
        folder.mkdir()
        (folder / "gbm.toml").write_text(SETTINGS.format(source=tiny_source))
        invoke("run", "--config", folder / "gbm.toml", "--data-dir", folder / "data")

    return Developer(
        shutil.copytree(ROOT / "gbm_pipeline", tmp_path / "code/gbm_pipeline"),
        shutil.copytree(made_once("gated_project", make), tmp_path / "project"),
    )


def test_imports_are_found_as_grimp_finds_them():
    graph = grimp.build_graph("gbm_pipeline", include_external_packages=True, cache_dir=None)
    for module in graph.find_descendants("gbm_pipeline"):
        theirs, ours = graph.find_modules_directly_imported_by(module), imports_of(module)
        # A module that imports its neighbours by name depends on them all.
        neighbours = graph.find_children(module.rpartition(".")[0]) if "importlib" in theirs else set()
        assert theirs <= ours <= theirs | neighbours, module


@pytest.mark.slow
def test_a_change_of_code_makes_stale_just_what_imports_it(developer):
    for file in ("report/page.py", "cli/output.py", "results/picks.py", "apps/notebook.py"):
        developer.edit(file, r"\Z", "EDITED = True\n")
    assert not developer.due()
    developer.edit("portfolio/ledger.py", r"BASIS_POINT = .*", "BASIS_POINT = 2e-4")
    assert "portfolio_report" in (due := developer.due()) and not due & {"oos_predictions", "shap_values"}


@pytest.mark.slow
def test_a_constant_that_the_gates_rely_on_changes_the_book(developer):
    exposure = "SELECT round(min(gross), 6) FROM (SELECT sum(abs(weight)) AS gross FROM holdings GROUP BY month)"
    gated = float(developer.value(exposure))
    developer.edit("factors/macro.py", r"EXPIRY_MONTHS = \d+", "EXPIRY_MONTHS = -1")
    assert "holdings" in developer.due()
    developer.gbm("run")
    assert float(developer.value(exposure)) > gated


@pytest.mark.slow
def test_an_unused_setting_changes_nothing_and_a_used_default_does(developer):
    for file, sections in (("research", "Model|Features"), ("portfolio", "Portfolio|Costs"), ("data", "Universe")):
        developer.edit(f"config/{file}.py", rf"class ({sections})\(Section\):\n", r"\g<0>    brand_new: int = 3\n")
    assert "Everything was up to date." in developer.gbm("run").stdout
    assert Results.open(developer.project / "data").trials == 1

    developer.edit("config/portfolio.py", r"spread_bps: float = Field\([\d.]+", "spread_bps: float = Field(25.0")
    assert "portfolio_report" in (due := developer.due()) and "oos_predictions" not in due
    developer.gbm("run")
    assert Results.open(developer.project / "data").trials == 2
    developer.edit("config/research.py", r"seed: int = Field\(0", "seed: int = Field(1")
    assert "oos_predictions" in developer.due()


@pytest.mark.slow
def test_renamed_settings_leave_a_directory_readable_and_are_named(developer):
    (developer.project / "gbm.toml").unlink()
    books = [developer.gbm("picks", "--csv").stdout] * 2
    for file in developer.package.rglob("*.py"):
        file.write_text(
            re.sub(r"borrow_bps|(?<=gate\.)exposure|exposure(?=: float = Field)", r"new_\g<0>", file.read_text())
        )
    assert [developer.gbm("picks", "--csv", *flag).stdout for flag in ([], ["--published"])] == books
    said = developer.gbm("run").stderr
    assert "costs.borrow_bps" in said and "portfolio.gates.0.exposure" in said
    assert Results.open(developer.project / "data").settings.portfolio.gates[0].above == 15
    assert "left out" not in developer.gbm("status").stderr


@pytest.mark.slow
def test_an_asset_is_one_definition_in_one_file(developer):
    (developer.package / "assets/spread.py").write_text(SPREAD)
    assert developer.due() == {"score_spread"}
    assert "with 0 monthly fits" in developer.gbm("run").stdout
    scores = Results.open(developer.project / "data").table("oos_predictions", first=LAST)["score"]
    found = developer.value(f"SELECT spread FROM score_spread WHERE month = '{LAST}-01' AND model = 'ridge'")
    assert float(found) == pytest.approx(scores.max() - scores.min())


@pytest.mark.slow
def test_a_factor_is_one_definition_in_one_file(developer):
    (developer.package / "factors/mine.py").write_text(LAST_RETURN)
    developer.gbm("run")
    gap = "SELECT max(abs(last_return - total_return)) FROM factor_panel JOIN monthly_returns USING (month, ticker)"
    assert float(developer.value(gap)) < 1e-6
    assert float(developer.value("SELECT max(abs(last_return)) FROM shap_values")) > 0


@pytest.mark.slow
def test_a_learner_with_only_fit_and_predict_is_run_and_explained(developer):
    (developer.package / "models/mine.py").write_text(SQUARES)
    developer.edit("models/catalogue.py", r'ModelSpec\("ridge"', r'ModelSpec("squares", "Mine", "mine:Squares"), \g<0>')
    developer.gbm("run", "--model", "squares")
    results = Results.open(developer.project / "data")
    parts = results.table("shap_values").drop(columns=["month", "ticker", "model"])
    assert parts.sum(axis=1).tolist() == pytest.approx(results.table("oos_predictions")["score"].tolist(), abs=1e-9)
    assert parts["base_value"].nunique() <= len(results.scored_months)
