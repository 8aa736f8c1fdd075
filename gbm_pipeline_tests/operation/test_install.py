import os
import subprocess
import sys
import zipfile

import pytest

from gbm_pipeline_tests.support import ROOT


@pytest.mark.slow
def test_the_wheel_runs_outside_the_checkout(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    site = tmp_path / "site"
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)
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
