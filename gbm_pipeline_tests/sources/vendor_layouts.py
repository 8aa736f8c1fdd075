"""Rewrites plain prices into made-up files in vendors' layouts, which follow their documentation."""

import zipfile

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa

from gbm_pipeline.common.sessions import sessions

SHARES = 400_000_000


def with_ids(prices, splits):
    """From ticker, date, close (as traded), adj_close and volume. `ticker` may then be edited into each day's."""
    rows = prices.astype({"ticker": str, "close": float, "adj_close": float}).sort_values(["ticker", "date"])
    rows = rows.assign(date=pd.to_datetime(rows["date"]), id=10001 + rows["ticker"].factorize()[0], factor=1.0)
    rows = rows.reset_index(drop=True).assign(delisting=np.nan)
    places = rows.groupby("ticker").indices
    for ticker, day, ratio in splits[["ticker", "date", "ratio"]].to_numpy():
        own = rows.iloc[places.get(ticker, [])]
        rows.loc[own.index[own["date"] < pd.Timestamp(day)], "factor"] *= ratio
    return rows.assign(ret=rows.groupby("id")["adj_close"].pct_change())


def crsp_legacy(rows):
    return pd.DataFrame(
        {
            "PERMNO": rows["id"],
            "date": rows["date"].dt.year * 10000 + rows["date"].dt.month * 100 + rows["date"].dt.day,
            "TICKER": rows["ticker"],
            "DLRET": rows["delisting"],
            "PRC": rows["close"] * np.where(rows.index % 7 == 3, -1, 1),
            "VOL": rows["volume"],
            "RET": pd.Series(pa.array(rows["ret"]).cast(pa.string()), rows.index, str).fillna("C"),
            "SHROUT": SHARES / 1000 / rows["factor"],
            "CFACPR": rows["factor"],
        }
    )


def crsp_ciz(rows):
    daily = pd.DataFrame(
        {
            "PERMNO": rows["id"],
            "HdrTicker": rows.groupby("id")["ticker"].transform("last"),
            "Ticker": rows["ticker"],
            "DlyCalDt": rows["date"],
            "DlyDelFlg": "N",
            "DlyPrc": rows["close"],
            "DlyCap": rows["close"] * SHARES / 1000 / rows["factor"],
            "DlyRet": rows["ret"],
            "DlyVol": rows["volume"],
            "DlyCumFacPr": rows["factor"],
        }
    )
    ended, days = rows[rows["delisting"].notna()], sessions("2007-01", "2023-12")
    added = daily.loc[ended.index].assign(
        Ticker=None,
        DlyCalDt=days[np.searchsorted(days, ended["date"].to_numpy("datetime64[D]"), "right")],
        DlyDelFlg="Y",
        DlyPrc=ended["close"] * (1 + ended["delisting"]),
        DlyRet=ended["delisting"],
    )
    return pd.concat([daily, added]).sort_values(["PERMNO", "DlyCalDt"])


def sharadar(rows, splits):
    """SEP, TICKERS and ACTIONS, and a table of delisting returns, which Sharadar does not have."""
    last = rows.groupby("id").tail(1).sort_values("date")
    keys = (last["ticker"] + np.where(last.duplicated("ticker", keep="last"), "1", "")).set_axis(last["id"])
    key, former = rows["id"].map(keys), rows.groupby("id")["ticker"].shift()
    sep = pd.DataFrame({"ticker": key, "date": rows["date"], "close": rows["close"] / rows["factor"]})
    sep = sep.assign(volume=rows["volume"] * rows["factor"], closeadj=rows["adj_close"], closeunadj=rows["close"])
    listed = pd.DataFrame({"permaticker": keys.index, "ticker": keys.to_numpy(), "name": "Made up", "sector": "Energy"})
    renamed = sep[["date", "ticker"]].assign(contraticker=former)[former.notna() & (former != rows["ticker"])]
    actions = [
        splits.rename(columns={"ratio": "value"}).assign(action="split", date=pd.to_datetime(splits["date"])),
        renamed.assign(action="tickerchangefrom"),
        renamed.assign(action="tickerchangeto", contraticker=renamed["ticker"]),
    ]
    return {
        "SHARADAR_SEP_2_0f3a.zip": sep[::-1],
        "SHARADAR_TICKERS_6cc7.zip": pd.concat(listed.assign(table=table) for table in ("SF1", "SEP")),
        "SHARADAR_ACTIONS_2_29fe.csv": pd.concat(actions),
        "delistings.csv": sep[["ticker", "date"]].assign(delisting_return=rows["delisting"]).dropna(),
    }


def write_as(layout, rows, splits, folder):
    folder.mkdir()
    files = {
        "legacy": lambda: {"qx7hd0wzkc3r.csv.gz": crsp_legacy(rows)},
        "ciz": lambda: {"m2vb8ylsn4ta.csv": crsp_ciz(rows)},
        "sharadar": lambda: sharadar(rows, splits),
    }[layout]()
    for name, table in files.items():
        # pandas takes a minute to write millions of rows.
        plain = folder / (name.partition(".")[0] + ".csv")
        duckdb.from_df(table.reset_index(drop=True)).write_csv(str(folder / name if name.endswith(".gz") else plain))
        if name.endswith(".zip"):
            with zipfile.ZipFile(folder / name, "w") as archive:
                archive.write(plain, plain.name)
            plain.unlink()
    return folder
