import io
import shutil
import subprocess
import sys

import nbformat
import pandas as pd
import pytest
from nbclient import NotebookClient

from gbm_pipeline.config.data import Demo
from gbm_pipeline.sources.demo import write_demo
from gbm_pipeline_tests.operation import tutorial
from gbm_pipeline_tests.support import ROOT, gbm


def install(what, folder):
    """Only the package itself, since its dependencies are here already."""
    offline = ["--no-deps", "--no-index", "--no-build-isolation", "--no-compile"]
    subprocess.run([sys.executable, "-m", "pip", "install", *offline, "--target", folder, what], check=True)
    return folder


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A folder with the wheel installed in it."""
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True)
    return install(next(folder.glob("*.whl")), folder / "site")


@pytest.mark.slow
def test_a_git_url_installs_the_same_files_as_the_wheel(site, tmp_path):
    repository = tmp_path / "repository"
    shutil.copytree(ROOT / "gbm_pipeline", repository / "gbm_pipeline")
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, repository)
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for step in (["init"], ["add", "."], ["commit", "-m", "The working tree"]):
        subprocess.run([*git, *step, *["--quiet"] * (step[0] != "add")], cwd=repository, check=True)

    def files(folder):
        found = [path for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc"]
        return {path.relative_to(folder): path.read_bytes() for path in found if path.parent.suffix != ".dist-info"}

    from_git = files(install(f"git+{repository.as_uri()}", tmp_path / "site"))
    assert from_git == files(site)
    assert {path.parts[0] for path in from_git} == {"bin", "gbm_pipeline"}


@pytest.mark.slow
def test_the_tutorial_works_as_written_on_the_wheel(site, tmp_path):
    # The signal is strong enough to be worth trading, but not too good to be true.
    write_demo(Demo(stocks=50, months=40, end="2022-10", signal=2.5, seed=7), tmp_path / "world")
    prices = pd.read_parquet(tmp_path / "world/prices.parquet").astype({"date": "datetime64[s]"})
    prices["ticker"] = prices["ticker"].replace(prices["ticker"].value_counts().idxmax(), "AAPL")
    prices["close"] = prices["adj_close"]  # So there is no dividend to allow for.
    (folder := tmp_path / "research").joinpath("market").mkdir(parents=True)
    (folder / "market/splits.csv").write_text("ticker,date,ratio\n")
    (tmp_path / "small.toml").write_text("[demo]\nstocks = 30\nmonths = 28\n")

    printed = dict(tutorial.follow(site, folder, prices, {"GBM_CONFIG": str(tmp_path / "small.toml")}))

    assert "Synthetic data" in (folder / "demo/report.html").read_text()
    assert "Verdict on ensemble" in printed["gbm run"] and "FAIL" not in printed["gbm audit"]
    assert "(the account's net worth)" in printed["gbm picks"]

    fills = pd.read_csv(folder / "fills.csv")
    shares = fills["shares"].where(fills["side"] == "buy", -fills["shares"])
    closes = prices.sort_values("date").groupby("ticker")["close"].last()
    gain = (shares * (fills["ticker"].map(closes) - fills["price"])).sum() - fills["fees"].sum()
    october = pd.read_csv(io.StringIO(gbm("track", "--csv", cwd=folder).stdout)).set_index("month").loc["2022-10-01"]
    assert len(fills) > 10 and october["traded_on"] == "2022-10-03"
    assert october["nav"] == pytest.approx(1_000_000 + gain, abs=0.01)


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
