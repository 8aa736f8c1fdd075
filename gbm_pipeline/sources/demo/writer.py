"""The synthetic market as a source folder."""

import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from gbm_pipeline.config.data import Demo
from gbm_pipeline.sources.demo.filings import company_facts
from gbm_pipeline.sources.demo.market import SECTORS, Market, simulate
from gbm_pipeline.sources.demo.quotes import quote
from gbm_pipeline.sources.parts import SYNTHETIC_MARKER

FIRST_CIK = 9_000_001
STOCKS_A_ROW_GROUP = 100
PRICE_VALUES = ("open", "high", "low", "close", "adj_close", "volume")
PRICE_SCHEMA = pa.schema({"ticker": pa.string(), "date": pa.date32(), **dict.fromkeys(PRICE_VALUES, pa.float64())})


def write_demo(demo: Demo, folder: Path, exchange: str = "XNYS") -> None:
    """The folder appears whole or not at all."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    market = simulate(demo, exchange)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".", suffix=".tmp") as scratch:
        draft = Path(scratch) / "source"
        (draft / "macro").mkdir(parents=True)
        (draft / SYNTHETIC_MARKER).write_text(f"Everything in this folder is synthetic, made with {demo}.\n")
        _write_stocks(market, demo.seed, draft)
        for series, values in _macro(market, np.random.default_rng([demo.seed, 1])).items():
            table = pd.DataFrame({"observation_date": market.days, series: values.round(2)})
            table.to_csv(draft / "macro" / f"{series}.csv", index=False)
        draft.rename(folder)


def _write_stocks(market: Market, seed: int, folder: Path) -> None:
    securities, splits, batch = [], [], []
    with (
        pq.ParquetWriter(folder / "prices.parquet", PRICE_SCHEMA, use_dictionary=["ticker", "date"]) as prices,
        zipfile.ZipFile(folder / "companyfacts.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as filings,
    ):
        for stock, ticker in enumerate(market.tickers.tolist()):
            rng = np.random.default_rng([seed, 2, stock])
            quotes = quote(market, stock, rng)
            cik, name = FIRST_CIK + stock, f"Synthetic Company {stock + 1}"
            securities.append((ticker, cik, SECTORS[market.sector[stock]], name))
            splits += [(ticker, day, ratio) for day, ratio in quotes.splits]
            filings.writestr(f"CIK{cik:010d}.json", company_facts(cik, name, quotes, market.profitability[stock], rng))
            tickers = pa.repeat(ticker, len(quotes.columns["date"]))
            batch.append(pa.table({"ticker": tickers, **quotes.columns}, PRICE_SCHEMA))
            if len(batch) == STOCKS_A_ROW_GROUP or ticker == market.tickers[-1]:
                prices.write_table(pa.concat_tables(batch))
                batch.clear()
    pd.DataFrame(securities, columns=["ticker", "cik", "sector", "name"]).to_csv(folder / "securities.csv", index=False)
    pd.DataFrame(splits, columns=["ticker", "date", "ratio"]).to_csv(folder / "splits.csv", index=False)


def _macro(market: Market, rng: np.random.Generator) -> dict[str, np.ndarray]:
    def wander(size: float) -> np.ndarray:
        steps = pd.Series(np.append(0, rng.standard_normal(len(market.days) - 1)))
        return size * 22 * steps.ewm(alpha=0.004, adjust=False).mean().to_numpy()

    return {
        "VIXCLS": 120 * market.market_vol * np.exp(rng.normal(0, 0.05, len(market.days))),
        "BAA10Y": 1.5 + 6 * market.market_vol + wander(0.2),
        "T10Y2Y": 0.9 + wander(0.8),
        "DGS3MO": 2 * np.exp(wander(0.5)),
    }
