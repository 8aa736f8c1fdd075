"""How often the monitors fire on the demo, and how soon `ic` notices that its signal has gone."""

import argparse
import tempfile
from contextlib import closing

import pandas as pd

from gbm_pipeline.assets.graph import open_catalog
from gbm_pipeline.common import months
from gbm_pipeline.config.loading import validate
from gbm_pipeline.engine.build import Build
from gbm_pipeline.engine.plan import plan
from gbm_pipeline.engine.publish import take_snapshot
from gbm_pipeline.results import Results

CHEAP = {"models": ["ridge"], "features": {"sets": ["core"]}}
SWITCHED_OFF = "2020-01"
"""Midway through the default demo's scored months."""


def results_of(settings: dict) -> tuple[pd.DataFrame, float]:
    """The scored months' rows of `monitors`, and the net Sharpe ratio."""
    with tempfile.TemporaryDirectory() as folder:
        catalog = open_catalog(validate({"source": "demo", "data_dir": folder, **settings}))
        with closing(Build(catalog)) as build:
            build.run(plan(catalog))
        results = Results(take_snapshot(catalog))
        return results.table("monitors", first=results.scored_months[0]), results.summary().net.sharpe.value


def measure(seed: int, settings: dict) -> dict:
    rows, sharpe = results_of({**settings, "demo": {"seed": seed}})
    fired = rows[rows["fired"]]
    year = {"demo": {"seed": seed, "signal_until": SWITCHED_OFF}, "end": months.shift(SWITCHED_OFF, 11)}
    faded = results_of(settings | year)[0].query("monitor == 'ic' and month >= @SWITCHED_OFF")["fired"].tolist()
    return {
        "seed": seed,
        "net_sharpe": round(sharpe, 2),
        "months": rows["month"].nunique(),
        "alarmed": fired["month"].nunique(),
        "by_monitor": fired["monitor"].value_counts().to_dict(),
        "months_to_notice": faded.index(True) + 1 if any(faded) else None,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", type=int, nargs="*", default=range(11, 21))
    parser.add_argument("--defaults", action="store_true", help="The default models and features, not ridge on core.")
    given, measured = parser.parse_args(), []
    for seed in given.seeds:
        measured.append(measure(seed, {} if given.defaults else CHEAP))
        print(measured[-1], flush=True)
    table = pd.DataFrame(measured)
    print(f"Signal on: some monitor fired in {table['alarmed'].sum() / table['months'].sum():.1%} of the months.")
    print(f"Signal off: ic fired within 12 months in {table['months_to_notice'].count()} of {len(table)} seeds.")


if __name__ == "__main__":
    main()
