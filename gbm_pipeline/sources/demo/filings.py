"""One synthetic company's filings as the SEC's companyfacts JSON, with late filings, restatements and a tag switch."""

from collections import defaultdict
from typing import Any

import msgspec
import numpy as np

from gbm_pipeline.sources.demo.quotes import Quotes

FIRST_XBRL_YEAR = 2009
TAG_SWITCH = "2018-03"
CASH_FLOWS = ("NetCashProvidedByUsedInOperatingActivities", "PaymentsToAcquirePropertyPlantAndEquipment")


class Fact(msgspec.Struct, omit_defaults=True, gc=False):
    end: str
    val: int
    accn: str
    form: str
    filed: str
    start: str | None = None


def company_facts(cik: int, name: str, quotes: Quotes, profitability: float, rng: np.random.Generator) -> bytes:
    listed, last_day = quotes.columns["date"][[0, -1]]
    first_year = max(listed.astype("datetime64[Y]") - 2, np.datetime64(str(FIRST_XBRL_YEAR - 2)))
    opening = first_year.astype("datetime64[M]") + rng.choice([0, 0, 0, 3, 6, 9])
    edges = np.arange(opening, max(last_day.astype("datetime64[M]"), opening + 24) + 1, 3).astype("datetime64[D]")
    starts, ends = edges[:-1].astype(str).tolist(), (edges[1:] - 1).astype(str).tolist()
    flows, balances = _accounts(len(ends), quotes.market_cap, profitability, rng)
    facts: dict[str, list[Fact]] = defaultdict(list)
    cover: list[Fact] = []

    def file(quarter: int, day: np.datetime64, amended: bool = False) -> None:
        is_year, filed = quarter % 4 == 3, str(day)
        form = ("10-K" if is_year else "10-Q") + ("/A" if amended else "")
        accession = f"{cik:010d}-{filed[2:4]}-{2 * quarter + amended:06d}"
        for last in (quarter - 4, quarter):
            year_start = last - last % 4
            for tag, values in flows.items():
                switched = tag == "Revenues" and filed >= TAG_SWITCH
                shown = facts["RevenueFromContractWithCustomerExcludingAssessedTax" if switched else tag]
                for first in [year_start] if is_year or tag in CASH_FLOWS else sorted({year_start, last}):
                    shown.append(Fact(ends[last], sum(values[first : last + 1]), accession, form, filed, starts[first]))
        for tag, values in balances.items():
            for shown_quarter in (quarter - quarter % 4 - 1, quarter):
                facts[tag].append(Fact(ends[shown_quarter], values[shown_quarter], accession, form, filed))
        shares = quotes.shares * np.prod([ratio for when, ratio in quotes.splits if when <= day])
        cover.append(Fact(str(day - 5), int(shares), accession, form, filed))

    for quarter in range(4, len(ends)):
        delay = (55 if quarter % 4 == 3 else 34) + rng.integers(-6, 7) + (110 if rng.random() < 0.01 else 0)
        day = np.busday_offset(edges[quarter + 1] + delay, 0, roll="forward")
        if day <= last_day:
            file(quarter, day)
        if quarter % 4 == 3 and rng.random() < 0.04 and day + 70 <= last_day:
            for tag in ("Revenues", "NetIncomeLoss"):
                flows[tag][quarter] = int(flows[tag][quarter] * rng.uniform(0.8, 0.95))
            file(quarter, day + 70, amended=True)
    taxonomies: dict[str, Any] = {
        "dei": {"EntityCommonStockSharesOutstanding": {"units": {"shares": cover}}},
        "us-gaap": {tag: {"units": {"USD": rows}} for tag, rows in facts.items()},
    }
    return msgspec.json.encode({"cik": cik, "entityName": name, "facts": taxonomies})


def _accounts(
    quarters: int, market_cap: float, profitability: float, rng: np.random.Generator
) -> tuple[dict[str, list[int]], dict[str, list[int]]]:
    def noise(scale: float) -> np.ndarray:
        return rng.normal(0, scale, quarters)

    assets = market_cap * np.exp(rng.normal(0, 0.5) + (rng.normal(0.015, 0.01) + noise(0.02)).cumsum())
    margin = rng.uniform(0.3, 0.6)
    revenue = assets * profitability / margin / 4 * np.exp(np.resize(rng.normal(0, 0.07, 4), quarters) + noise(0.02))
    operating = revenue * (margin * rng.uniform(0.1, 0.45) + noise(0.02))
    net = operating * 0.75 + revenue * noise(0.01)
    flows = {
        "Revenues": revenue,
        "GrossProfit": revenue * (margin + noise(0.01)),
        "OperatingIncomeLoss": operating,
        "NetIncomeLoss": net,
        CASH_FLOWS[0]: net + revenue * (rng.uniform(0.02, 0.08) + noise(0.03)),
        CASH_FLOWS[1]: revenue * 0.05 * np.exp(noise(0.25)),
    }
    balances = {"Assets": assets, "StockholdersEquity": assets * (rng.uniform(-0.03, 0.7) + noise(0.01))}
    return (
        {tag: values.astype(np.int64).tolist() for tag, values in flows.items()},
        {tag: values.astype(np.int64).tolist() for tag, values in balances.items()},
    )
