"""The names that the prices use, for a table that knows companies by a ticker, a permanent id or a CIK."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from gbm_pipeline.sources.identities import Identities, id_text
from gbm_pipeline.sources.reference import under_price_tickers
from gbm_pipeline.sources.tables.cells import tickers


@dataclass(frozen=True)
class Naming:
    priced: pd.Index
    identities: Identities
    securities: pd.DataFrame | None = None
    aliases: pd.DataFrame | None = None

    def names(self, kind: str, ids: pd.Series, days: pd.Series, path: Path) -> pd.Series:
        """Missing for a company without prices. A CIK with several share classes repeats its row's index."""
        if kind == "cik" and self.securities is not None:
            linked = self.securities.dropna(subset="cik").drop_duplicates(["ticker", "cik"])
            owners = linked.groupby(linked["cik"].map(id_text))["ticker"].agg(list)
            names = ids.map(id_text).str.lstrip("0").map(owners).explode().astype(str)
        elif kind == "ticker":
            written = tickers(ids, path).astype(str)
            renamed = under_price_tickers(pd.DataFrame({"ticker": written, "date": days}), self.aliases)["ticker"]
            names = self.identities.names_on(written, days)
            names = names.where(names.isin(self.priced), renamed)
        else:
            names = self.identities.names_of(ids)
        return names.where(names.isin(self.priced))
