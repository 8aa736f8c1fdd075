"""Small made-up filings, in millions."""

import numpy as np
import pandas as pd

from gbm_pipeline.fundamentals.point_in_time import point_in_time

RFC = "RevenueFromContractWithCustomerExcludingAssessedTax"
OCF = "NetCashProvidedByUsedInOperatingActivities"
CAPEX = "PaymentsToAcquirePropertyPlantAndEquipment"
COVER = "EntityCommonStockSharesOutstanding"
AVERAGE = "WeightedAverageNumberOfSharesOutstandingBasic"


def _dates(period):
    """`2020`, `2020Q2`, a run such as `2020Q1-2020Q3`, `start/end`, or one day for a balance."""
    if "/" in period:
        return period.split("/")
    if period.count("-") == 2:
        return None, period
    parts = period.split("-")
    return pd.Period(parts[0]).start_time, pd.Period(parts[-1]).end_time.normalize()


def filing(filed, form, periods, cik=1, accession=None):
    """`periods` maps each period to its tags' values."""
    rows = [
        (
            cik,
            tag,
            *_dates(period),
            value * (1 if "PerShare" in tag else 1e6),
            filed,
            accession or f"{cik}-{filed}",
            form,
        )
        for period, values in periods.items()
        for tag, value in values.items()
    ]
    facts = pd.DataFrame(rows, columns=["cik", "tag", "start", "end", "value", "filed", "accession", "form"])
    return facts.astype(dict.fromkeys(["start", "end", "filed"], "datetime64[ms]"))


def known(filings, day, splits=(), ciks=(1,)):
    """The values on file on `day`, in millions; all NaN if there are none."""
    table = pd.DataFrame(
        [("T", np.datetime64(when), ratio) for when, ratio in splits], columns=["ticker", "date", "ratio"]
    )
    values = point_in_time(pd.concat(filings), {"T": ciks}, table, np.array([day], "datetime64[D]"))
    return values.select_dtypes(float).reindex([0]).iloc[0] / 1e6
