"""A user with a data directory, who fetches and then looks at what the pipeline makes of it."""

import gzip

import numpy as np
import pandas as pd
import pytest

from gbm_pipeline.sources.live import update
from gbm_pipeline.sources.opening import open_source
from gbm_pipeline_tests.live.services import QUICK
from gbm_pipeline_tests.support import build_quickly, settings_for

JULY, AUGUST, SEPTEMBER = "2021-07-06", "2021-08-05", "2021-09-07"


class User:
    def __init__(self, data_dir, **live):
        self.data_dir = data_dir
        self.live = QUICK | live
        self.sections = {}

    @property
    def settings(self):
        return settings_for("live", self.data_dir, live=self.live, models=["ridge"], **self.sections)

    @property
    def folder(self):
        return open_source(self.settings).folder

    def fetch(self, refresh=False, **live):
        """Returns all that the fetch had to say."""
        self.live |= live
        fetched = update(self.settings, refresh)
        return "\n".join(fetched.changes + fetched.gaps)

    def build(self, table):
        return build_quickly(self.settings, table)[0]

    def table(self, table, ticker=None):
        rows = self.build(table).table(table)
        return rows if ticker is None else rows[rows["ticker"] == ticker].reset_index(drop=True)

    def files(self, table):
        """Each month's file. Files are named by content, so equal names are equal bytes."""
        return self.build(table).snapshot.tables[table][""]


def assert_true_returns(user, services, ticker):
    """Every stored daily return is the world's own, to the precision that Yahoo sends."""
    rows = user.table("raw_prices", ticker)[1:]
    truth = services.prices[ticker]["adj_close"].pct_change()
    np.testing.assert_allclose(rows["total_return"], truth[pd.DatetimeIndex(rows["date"])], atol=1e-6)


def first_quick(cases):
    """The first case runs with the quick tests, and the rest with the slow ones."""
    return [cases[0], *(pytest.param(case, marks=pytest.mark.slow) for case in cases[1:])]


def adds_one_month(before, after):
    return list(after.items())[:-1] == list(before.items())


def stored_bytes(folder):
    """Everything under `folder`, unpacked."""
    files = [path for path in folder.rglob("*") if path.is_file()]
    return b"".join(gzip.decompress(p.read_bytes()) if p.suffix == ".gz" else p.read_bytes() for p in files)
