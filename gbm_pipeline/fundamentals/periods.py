"""Facts laid out with a row for each filing and period."""

from functools import reduce

import numpy as np
import pandas as pd

from gbm_pipeline.fundamentals.tags import PERIODIC_FORMS

FILING = ["cik", "filed", "accession"]
PERIOD = [*FILING, "end", "start"]


class Periods:
    """Rows run in the order filed. Called with a tag, it gives that tag's value on each row.

    Only 10-Ks, 10-Qs and their amendments count. A balance has `start` equal to `end`. The fiscal year, period and
    frame labels describe the filing rather than the fact, and are never used.
    """

    def __init__(self, facts: pd.DataFrame) -> None:
        facts = facts[facts["form"].isin(PERIODIC_FORMS) & (facts["end"] <= facts["filed"]) & facts["value"].notna()]
        facts = facts.assign(start=facts["start"].fillna(facts["end"]), accession=facts["accession"].astype(str))
        self._row = facts.groupby(PERIOD, sort=True).ngroup().to_numpy()
        self._value, self._facts_of = facts["value"].to_numpy(), facts.groupby("tag", observed=True).indices
        self.rows = facts[[*PERIOD, "form"]].iloc[np.unique(self._row, return_index=True)[1]].reset_index(drop=True)
        self._filing = self.rows.groupby(FILING).ngroup().to_numpy()

    def __call__(self, tag: str) -> np.ndarray:
        column = np.full(len(self.rows), np.nan)
        if (found := self._facts_of.get(tag)) is not None:
            np.fmax.at(column, self._row[found], self._value[found])
        return column

    def filing_max(self, values: np.ndarray) -> np.ndarray:
        """For each row, the largest of `values` in its filing."""
        return pd.Series(values).groupby(self._filing).transform("max").to_numpy()

    def as_last_filed(self, values: np.ndarray) -> np.ndarray:
        """Gaps filled from the company's earlier filings, never from later ones."""
        return pd.Series(values).groupby(self.rows["cik"]).ffill().to_numpy()


def first_known(*columns: np.ndarray) -> np.ndarray:
    """For each row, the first of `columns` that is not NaN."""
    return reduce(lambda best, other: np.where(np.isnan(best), other, best), columns)
