"""Qlib's Alpha158 with LightGBM, scored walk-forward: python benchmarks/qlib_alpha158.py SOURCE SCORES.parquet [FIRST]

Run it in an environment with pyqlib. SOURCE holds prices.parquet, with high and low, and membership.csv.

The features, the label's z-score, the model's settings and its early stopping are those of Qlib's own example. The
label is a month's return, not a day's, since the book trades monthly. It learns from every fifth day's index members,
and is fitted again every twelve months.
"""

import os
import sys
import tempfile
from pathlib import Path
from unittest import mock

os.environ.update(MLFLOW_DISABLE_TELEMETRY="true", DO_NOT_TRACK="1")

import numpy as np
import pandas as pd
import qlib
from qlib.contrib.data.loader import Alpha158DL
from qlib.contrib.model.gbdt import LGBModel
from qlib.data import D
from qlib.data.dataset import DatasetH
from qlib.data.dataset.handler import DataHandlerLP
from qlib.data.dataset.loader import StaticDataLoader

LABEL_DAYS = 22
LABEL = f"Ref($close, -{LABEL_DAYS})/Ref($close, -1) - 1"
DAYS_APART = 5
MONTHS_A_FIT = 12
VALIDATION_SHARE = 0.2
PUBLISHED_SETTINGS = {
    "colsample_bytree": 0.8879,
    "learning_rate": 0.2,
    "subsample": 0.8789,
    "lambda_l1": 205.6999,
    "lambda_l2": 580.9768,
    "max_depth": 8,
    "num_leaves": 210,
}


def save_for_qlib(source, root):
    """Adjusted bars in Qlib's files. Returns each ticker's periods in the index, as Qlib takes a universe."""
    prices = pd.read_parquet(source / "prices.parquet").astype({"date": "datetime64[ns]"})
    # A few names have rows on holidays. In Qlib's calendar, those days would be gaps in every other name's prices.
    names_that_day = prices.groupby("date")["date"].transform("size")
    prices = prices[names_that_day > names_that_day.median() / 2]
    adjustment = prices["adj_close"] / prices["close"]
    bars = prices[["close", "high", "low"]].mul(adjustment, axis=0).assign(volume=prices["volume"] / adjustment)
    days = pd.DatetimeIndex(prices["date"].unique()).sort_values()
    (root / "calendars").mkdir()
    days.to_series().to_csv(root / "calendars" / "day.txt", index=False, header=False)
    for ticker, own in bars.set_index(prices["date"]).groupby(prices["ticker"].to_numpy()):
        (folder := root / "features" / ticker.lower()).mkdir(parents=True)
        first, last = days.get_indexer([own.index.min(), own.index.max()])
        for field, values in own.reindex(days[first : last + 1]).items():
            np.append(first, values).astype("<f4").tofile(folder / f"{field}.day.bin")
    members = pd.read_csv(source / "membership.csv", parse_dates=["start_date", "end_date"])
    members = members[members["ticker"].isin(prices["ticker"])].fillna({"end_date": days[-1]})
    periods = members.groupby("ticker")
    return {ticker: list(zip(rows["start_date"], rows["end_date"], strict=True)) for ticker, rows in periods}


def examples_on(days, universe):
    """Alpha158 without the features that need an open or a VWAP, and the label."""
    features = [field for field in Alpha158DL.get_feature_config()[0] if "$open" not in field and "$vwap" not in field]
    print(f"{len(features)} of the 158 features", file=sys.stderr)
    parts = []
    for ticker, periods in universe.items():
        first, last = min(start for start, _ in periods), max(end for _, end in periods)
        if len(rows := D.features({ticker: periods}, [*features, LABEL], first, last)):
            parts.append(rows[rows.index.isin(days, "datetime")])
    rows = pd.concat(parts).swaplevel().sort_index()
    return pd.concat({"feature": rows[features], "label": rows[[LABEL]]}, axis=1)


def scores_from(handler, calendar, month_ends):
    """One fit, on the labels that were complete at the first of `month_ends`, and its scores for them all."""
    known = calendar[calendar <= month_ends[0]][:-LABEL_DAYS]
    split = int(len(known) * (1 - VALIDATION_SHARE))
    segments = {
        "train": (known[0], known[split - LABEL_DAYS]),
        "valid": (known[split], known[-1]),
        "test": (month_ends[0], month_ends[-1]),
    }
    dataset, model = DatasetH(handler, segments), LGBModel(**PUBLISHED_SETTINGS)
    with mock.patch("qlib.contrib.model.gbdt.R"):  # No experiment tracking.
        model.fit(dataset, verbose_eval=0)
    scores = model.predict(dataset)
    return scores[scores.index.isin(month_ends, "datetime")]


def main(source, scores_file, first="2012-07"):
    with tempfile.TemporaryDirectory() as root:
        universe = save_for_qlib(Path(source), Path(root))
        qlib.init(provider_uri=root, region="us", kernels=1, logging_level="ERROR")
        calendar = pd.DatetimeIndex(D.calendar(min(start for periods in universe.values() for start, _ in periods)))
        month_ends = pd.DatetimeIndex(calendar.to_series().resample("MS").max()[first:].iloc[:-1])
        examples = examples_on(calendar[::DAYS_APART].union(month_ends), universe)
    preparation = ["DropnaLabel", {"class": "CSZScoreNorm", "kwargs": {"fields_group": "label"}}]
    handler = DataHandlerLP(data_loader=StaticDataLoader(examples), learn_processors=preparation)
    years = (month_ends[start : start + MONTHS_A_FIT] for start in range(0, len(month_ends), MONTHS_A_FIT))
    scores = pd.concat(scores_from(handler, calendar, months) for months in years)
    scores.rename_axis(["date", "ticker"]).rename("score").reset_index().to_parquet(scores_file)


if __name__ == "__main__":
    main(*sys.argv[1:])
