"""Follows docs/tutorial.md as a reader would, while standing in for the clock, the data vendor and the broker.

In the page, `<!-- 2022-09-30 -->` moves on to that day's evening, a TOML block is saved as gbm.toml, and each line of
a console block that begins with `$ ` is run in a shell.
"""

import os
import re
import subprocess
import sys

import pandas as pd

from gbm_pipeline_tests.support import ROOT

PAGE = ROOT / "docs/tutorial.md"
STEP = re.compile(r"^<!-- (?P<day>[\d-]+) -->|^```toml\n(?P<toml>[^`]*)|^\$ (?P<command>.*)", re.MULTILINE)
CLOCK = """
import os, time_machine
if moment := os.environ.get("TUTORIAL_NOW"):
    time_machine.travel(float(moment)).start()
"""


def follow(site, folder, prices, variables):
    """Yields each command with what it printed. `site` holds the install, and `prices` the whole of history."""
    (clock := folder.parent / "clock").mkdir()
    (clock / "sitecustomize.py").write_text(CLOCK)
    env = os.environ | {"PATH": f"{site / 'bin'}:{os.environ['PATH']}", "PYTHONPATH": f"{site}:{clock}", **variables}
    where = [sys.executable, "-c", "import gbm_pipeline; print(gbm_pipeline.__file__)"]
    assert subprocess.check_output(where, cwd=folder, env=env, text=True).startswith(str(site))
    for step in STEP.finditer(PAGE.read_text()):
        if step["day"]:
            env["TUTORIAL_NOW"] = str(pd.Timestamp(f"{step['day']} 20:00", tz="America/New_York").timestamp())
            env.pop("GBM_CONFIG", None)  # It is only for the demo, which comes before the first day.
            known = prices[prices["date"] <= step["day"]]
            known.to_parquet(folder / "market/prices.parquet", index=False)
            if (folder / "orders.csv").exists() and not (folder / "fills.csv").exists():
                orders = pd.read_csv(folder / "orders.csv", keep_default_na=False)
                _fill(orders, known).to_csv(folder / "fills.csv", index=False)
        elif step["toml"]:
            (folder / "gbm.toml").write_text(step["toml"])
        else:
            shell = ["bash", "-o", "pipefail", "-c", f"exec 2>&1; {step['command']}"]
            done = subprocess.run(shell, cwd=folder, env=env, stdout=subprocess.PIPE, text=True)
            assert done.returncode == 0, f"{step['command']}\n{done.stdout}"
            yield step["command"], done.stdout


def _fill(orders, prices):
    """Every order is filled 5 basis points worse than the newest close, for a fee of a dollar."""
    closes = prices[prices["date"] == prices["date"].max()]
    fills = orders[["ticker", "side", "shares"]].merge(closes[["date", "ticker", "close"]])
    worse = fills["side"].isin(["buy", "cover"]).map({True: 1.0005, False: 0.9995})
    fills = fills.assign(price=(fills["close"].astype(float) * worse).round(2), fees=1)
    return fills[["date", "ticker", "side", "shares", "price", "fees"]]
