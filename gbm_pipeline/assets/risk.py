"""The risk model."""

import json
from collections.abc import Iterator
from typing import Annotated

import numpy as np
import pandas as pd

from gbm_pipeline.assets.prices import CHUNK_MONTHS, load_daily
from gbm_pipeline.common import months
from gbm_pipeline.common.months import Month
from gbm_pipeline.common.sessions import Calendar
from gbm_pipeline.engine.asset import TICKER, floats, monthly_asset, texts
from gbm_pipeline.engine.needs import Recent, SameMonth, Wanted
from gbm_pipeline.engine.stored_months import Months, Partition, chunks
from gbm_pipeline.engine.workers import Workers
from gbm_pipeline.factors.daily import Daily
from gbm_pipeline.risk.estimate import DAYS, Names, estimate
from gbm_pipeline.risk.model import MARKET, STATISTICAL, STYLES

PRICE_MONTHS = 18
KEYS = ["month", "ticker"]
RISK_MODEL = (
    TICKER
    | texts(sector="Its exposure to this sector's factor is 1.")
    | floats(
        specific_vol="The yearly volatility that no factor explains.",
        predicted_beta="On the equal-weight universe.",
        dollar_volume="The mean of the last 63 days.",
        **{MARKET: "Always 1."},
        **{name: f"{meaning}, as the normal score of its rank." for name, meaning in STYLES.items()},
        **dict.fromkeys(STATISTICAL, "Exposure to a principal component of what the named factors leave."),
    )
)


@monthly_asset(group="risk", columns=RISK_MODEL, from_start=True)
def risk_model(
    wanted: Wanted,
    prices: Annotated[Months, Recent("raw_prices", PRICE_MONTHS)],
    returns: Annotated[Months, SameMonth("monthly_returns")],
    panel: Annotated[Months, SameMonth("factor_panel")],
    listings: Annotated[Months, SameMonth("listings")],
    calendar: Calendar,
    workers: Workers,
) -> Iterator[Partition]:
    """One row per recently priced ticker: its exposures to the market, sectors, styles and statistical factors."""

    for chunk in chunks(wanted, CHUNK_MONTHS):
        daily = load_daily(prices.needed_by(chunk), chunk[-1], calendar, ["total_return", "dollar_volume"], workers)
        eligible = panel.needed_by(chunk).read([*KEYS, "market_cap", "equity"]).assign(is_eligible=True)
        names = returns.needed_by(chunk).read([*KEYS, "price_return"]).dropna().merge(eligible, "left", KEYS)
        names = names.merge(listings.needed_by(chunk).read([*KEYS, "sector"]), "left", KEYS)
        names = names[names["ticker"].isin(daily.tickers)].assign(is_eligible=names["is_eligible"].notna())
        priced = {months.of(month): rows for month, rows in names.groupby("month")}
        yield from workers.map(_one_month, (daily, priced), chunk)


def _one_month(inputs: tuple[Daily, dict[Month, pd.DataFrame]], month: Month) -> Partition:
    daily, priced = inputs
    if month not in priced or not priced[month]["is_eligible"].any():
        return Partition(month)
    names = priced[month]
    tickers, sector = pd.Index(names["ticker"]), names["sector"]
    edges = np.array([months.shift(month, -PRICE_MONTHS), months.shift(month, 1)], "datetime64[D]")
    start, stop = np.searchsorted(daily.days, edges)
    days, columns = slice(max(start, stop - DAYS), stop), daily.tickers.get_indexer(tickers)
    model = estimate(
        Names(
            tickers,
            daily.fields["total_return"][days].take(columns, 1),
            daily.fields["dollar_volume"][days].take(columns, 1),
            names["is_eligible"].to_numpy(),
            sector.to_numpy(object, na_value=""),
            names["market_cap"].to_numpy(),
            names["equity"].to_numpy(),
        )
    )
    values = dict(zip(model.factors, model.exposures.T, strict=True))
    values |= {name: getattr(model, name) for name in ("specific_vol", "predicted_beta", "dollar_volume")}
    # Single precision is ample, and makes the files smaller.
    rows = {"ticker": tickers, "sector": sector.array} | {
        name: values.get(name, np.zeros(len(tickers))).astype(np.float32)
        for name, column in RISK_MODEL.items()
        if column.kind == "float"
    }
    covariance = json.dumps([model.factors, model.covariance.ravel().tolist()]).encode()
    found = {"factors": len(model.factors), "median_specific_vol": float(np.median(model.specific_vol))}
    return Partition(month, rows, found, (covariance, ".json"))


@monthly_asset(
    group="risk",
    columns=texts(factor="A column of `risk_model`, or a sector.", other="Another.") | floats(covariance="Yearly."),
    from_start=True,
)
def factor_covariance(wanted: Wanted, risk: Annotated[Months, SameMonth("risk_model")]) -> Iterator[Partition]:
    """One row per pair of the risk model's factors."""
    estimated = risk.attachments()
    for month in wanted:
        factors, values = json.loads(estimated.get(month, b"[[], []]"))
        pairs = {"factor": np.repeat(factors, len(factors)), "other": np.tile(factors, len(factors))}
        yield Partition(month, pairs | {"covariance": np.array(values)} if factors else None)
