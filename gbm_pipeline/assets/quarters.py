"""Companies' quarters, as first filed."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np
import pandas as pd

from gbm_pipeline.config import Settings
from gbm_pipeline.engine.asset import TICKER, days, flags, floats, monthly_asset, texts
from gbm_pipeline.engine.checks import Check, Measurement, share_at_most
from gbm_pipeline.engine.needs import History, Wanted
from gbm_pipeline.engine.stored_months import Months, Partition, by_month
from gbm_pipeline.forecasts import quarters
from gbm_pipeline.forecasts.columns import QUARTER_VALUES, TARGETS
from gbm_pipeline.forecasts.quarters import company_names
from gbm_pipeline.fundamentals.statements import ticker_ciks
from gbm_pipeline.store.manifests import Metadata

# A few odd filers in a quiet month are no sign of a fault in reading.
FEWEST_UNRECONCILED = 10
VERDICTS = ("agrees", "restated", "unexplained")
QUARTERLY_PANEL = (
    TICKER
    | days(period_start="The quarter's first day.", period_end="Its last day.", filed="When it was first filed.")
    | texts(accession="That filing's number.", form="10-K or 10-Q.")
    | flags(
        is_newest="No later quarter was on file.", operating_income_derived="Worked out from totals, for lack of a tag."
    )
    | floats(**{name: f"{name.replace('_', ' ').capitalize()}, in dollars." for name in QUARTER_VALUES})
    | floats(**{f"{target}_gap": "How far the year's figure is from the sum of its quarters." for target in TARGETS})
    | texts(**{f"{target}_check": f"At a year's end, one of {', '.join(VERDICTS)}." for target in TARGETS})
)
Listings = Annotated[Months, History("listings")]
Quarters = Annotated[Months, History("quarterly_panel")]


def companies_in(listings: Months) -> pd.DataFrame:
    return company_names(listings.read(["month", "ticker", "ciks"]))


@Check
def reconciliation(found: Metadata, settings: Settings) -> Measurement | None:
    """Annual figures equal the sum of their quarters, unless they were restated."""
    if not found:
        return None
    what, limit = "annual figures miss their quarters' sum with no restatement", settings.forecasts.max_unreconciled
    return share_at_most(
        found["years_unexplained"], sum(found.values()), limit, what, "forecasts.max_unreconciled", FEWEST_UNRECONCILED
    )


@monthly_asset(group="forecasts", columns=QUARTERLY_PANEL, checks=[reconciliation], on_request=True)
def quarterly_panel(
    wanted: Wanted, filed: Annotated[Months, History("edgar_facts")], listings: Listings
) -> Iterator[Partition]:
    """One row per company and discrete quarter, as originally filed, in the month it became known."""
    if (facts := filed.read(categories=["tag", "form", "accession"])).empty:
        yield from map(Partition, wanted)
        return
    listed = companies_in(listings).drop_duplicates("company")
    panel = quarters.quarterly_panel(facts, ticker_ciks(listed))
    # Quarters filed before a company is listed arrive with the listing.
    known = panel["filed"].map(facts.groupby("filed")["month"].first()).to_numpy("datetime64[ms]")
    panel["month"] = np.maximum(known, panel["ticker"].map(listed.set_index("ticker")["month"]).to_numpy(known.dtype))
    for month, rows in by_month(panel, wanted):
        verdicts = [verdict for target in TARGETS for verdict in rows[f"{target}_check"].to_pylist()]
        yield Partition(month, rows, {f"years_{name}": verdicts.count(name) for name in VERDICTS})
