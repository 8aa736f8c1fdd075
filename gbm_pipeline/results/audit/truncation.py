"""Rebuilds sample months from only what was public at their close. Scores, risk and books must not change."""

import copy
import tempfile
from contextlib import closing
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gbm_pipeline.common.months import Month
from gbm_pipeline.common.sessions import month_ends
from gbm_pipeline.config.loading import changed
from gbm_pipeline.engine.asset import Graph
from gbm_pipeline.engine.build import Build
from gbm_pipeline.engine.catalog import Catalog
from gbm_pipeline.engine.needs import Node
from gbm_pipeline.engine.plan import plan
from gbm_pipeline.errors import GbmError
from gbm_pipeline.models.catalogue import specs_behind
from gbm_pipeline.portfolio.books import replay
from gbm_pipeline.results import Results
from gbm_pipeline.results.findings import Finding
from gbm_pipeline.results.own_scores import unaudited
from gbm_pipeline.sources.custom import read_feature_table
from gbm_pipeline.sources.folder import SourceFolder
from gbm_pipeline.sources.source import Source
from gbm_pipeline.store import parquet

BOOK_INPUTS = ("risk_model", "factor_covariance")


def truncation(results: Results, graph: Graph, samples: int = 3) -> Finding:
    catalog, scored = Catalog(graph, results.settings), results.scored_months
    # The newest month has little future to leak, so the samples stop short of it.
    chosen = sorted({scored[int(place)] for place in np.linspace(0, max(len(scored) - 2, 0), samples + 1)[1:]})
    for model in results.settings.models:
        fresh = catalog.fresh(Node("oos_predictions", model))
        shown = results.snapshot.tables["oos_predictions"][model]
        if any(m not in fresh or (fresh[m].file if fresh[m].rows else None) != shown.get(m) for m in chosen):
            raise GbmError("the source or the code has changed since the last run; `gbm run` first, then audit")
    differences, folder = [], catalog.source.folder
    folder.facts = cache(folder.facts)  # type: ignore[method-assign]
    with tempfile.TemporaryDirectory(prefix="gbm-audit-") as scratch:
        for month in chosen:
            rebuilt = _rebuild(results, catalog, month, Path(scratch))
            original = _indexed(results.table("oos_predictions", first=month, last=month))
            original = original[original.index.isin(results.settings.models, level="model")]
            gap = (original - _indexed(_rows(rebuilt, "oos_predictions", month))).abs()
            if differing := int((gap != 0).sum()):
                differences.append(f"{month}: {differing:,} of {len(gap):,} scores differ, by up to {gap.max():.2g}.")
            differences += _book_differences(results, rebuilt, month)
    if differences:
        if any(spec.estimator for spec in specs_behind(results.settings, results.settings.models)):
            differences.append("An estimator that draws random numbers does this too, unless it has a random_state.")
        return Finding("Truncation", "fail", "Results change when later data is removed.", tuple(differences))
    what = "Scores, risk and books" if results.snapshot.months("holdings") else "Scores"
    summary = f"{what} for {', '.join(chosen)} are identical when rebuilt without later data."
    caveat = unaudited(results.settings, *results.settings.models)
    return Finding("Truncation", "pass", summary, (f"But {caveat}: they are taken as given.",) if caveat else ())


def _book_differences(results: Results, rebuilt: Catalog, month: Month) -> list[str]:
    """A book's inputs are rebuilt from the cut source, and the book is replayed on tables that end with its month."""
    if month not in results.snapshot.months("holdings") or not results.has_risk_model:
        return []
    changed_tables = [
        table
        for table in BOOK_INPUTS
        if not results.table(table, None, month, month).equals(_rows(rebuilt, table, month))
    ]
    # A file of scores may begin later than the other models do.
    settings, scored = results.settings, results.snapshot.months("oos_predictions")
    market = results.market_of(next(m for m in scored if m >= (settings.inception or m)), month)
    for model in settings.models:
        scores = market.matrix(results.table("oos_predictions", model, market.months[0], month), "score")
        stored = np.nan_to_num(market.matrix(results.table("holdings", model, month, month), "weight"))[-1]
        if not np.array_equal(stored, replay(scores, market, settings.portfolio, settings.costs).weights[-1]):
            changed_tables.append(f"holdings ({model})")
    return [f"{month}: {table} differs." for table in changed_tables]


def _rows(catalog: Catalog, table: str, month: Month) -> pd.DataFrame:
    return parquet.read([catalog.store.root / catalog.fresh(node)[month].file for node in catalog.nodes(table)])


def _indexed(scores: pd.DataFrame) -> pd.Series:
    return scores.set_index(["model", "ticker"])["score"].sort_index()


def _rebuild(results: Results, original: Catalog, month: Month, scratch: Path) -> Catalog:
    close = month_ends(month, month, results.settings.data.exchange)[0]
    tables = []
    for number, table in enumerate(results.settings.features.tables):
        values, path = (
            read_feature_table(table.path, results.settings.data, table.known_at_close),
            scratch / f"values-{month}-{number}.parquet",
        )
        values[values["date"] < close].to_parquet(path, index=False)
        tables.append({"path": str(path), "expiry_days": table.expiry_days})
    settings = changed(results.settings, {"data_dir": str(scratch), "end": None, "features": {"tables": tables}})
    closes = results.table("raw_prices", first=month, last=month, columns=["ticker", "date", "close"])
    catalog = Catalog(
        original.graph,
        settings,
        _SourceAsOf(original.source, month, _public_part(original.source.folder, close, closes)),
    )
    with closing(Build(catalog)) as build:
        build.run(plan(catalog, ["oos_predictions", *BOOK_INPUTS], month, month))
    return catalog


class _SourceAsOf(Source):
    def __init__(self, source: Source, month: Month, folder: SourceFolder) -> None:
        super().__init__(source.settings, source.path)
        self.folder = folder
        self.unadjusted = source.unadjusted
        self.profile = replace(source.profile, last=month)

    def signature(self, *parts: str) -> list[str]:
        return [self.profile.last]


def _public_part(whole: SourceFolder, close: np.datetime64, closes: pd.DataFrame) -> SourceFolder:
    """The source as it could have been downloaded at `close`."""
    prices = whole.prices[whole.prices["date"] <= close].reset_index(drop=True)
    splits, macro, membership = whole.splits, whole.macro, whole.membership
    public = copy.copy(whole)
    public.identities = whole.identities
    if splits is not None:
        prices = _before_later_splits(prices, splits[splits["date"] > close], closes)
        public.splits = splits[splits["date"] <= close]
    if macro is not None:
        public.macro = macro[macro["published"] < close]
    if membership is not None:
        joined = membership[~(membership["start_date"] > close)]
        public.membership = joined.assign(end_date=joined["end_date"].mask(joined["end_date"] > close))
    if whole.sectors is not None:
        public.sectors = whole.sectors[whole.sectors["date"] <= close]
    if whole.figures:
        public.figures = replace(whole.figures, rows=whole.figures.rows[whole.figures.rows["filed"] < close])
    if whole.delistings is not None:
        public.delistings = whole.delistings[whole.delistings["date"] <= close]
    public.prices = prices
    public.facts = partial(_filed_before, whole, close)  # type: ignore[method-assign]
    return public


def _filed_before(whole: SourceFolder, close: np.datetime64) -> pa.Table:
    return whole.facts().filter(pc.field("filed") < close.item())


def _before_later_splits(prices: pd.DataFrame, later: pd.DataFrame, as_traded: pd.DataFrame) -> pd.DataFrame:
    """Undo the vendor's adjustment for splits that had not happened yet, where it made one."""
    factor = later.groupby("ticker")["ratio"].prod()
    recent = prices[prices["date"] >= as_traded["date"].min()].astype({"ticker": str})
    both = recent.merge(as_traded, on=["ticker", "date"], suffixes=("", "_as_traded")).groupby("ticker").last()
    factor = factor.drop(both.index[both["close"] == both["close_as_traded"]], errors="ignore")
    scale = factor.reindex(prices["ticker"].cat.categories, fill_value=1.0).to_numpy()[prices["ticker"].cat.codes]
    levels = {name: prices[name] * scale for name in ("close", "high", "low") if name in prices}
    return prices.assign(**levels, **({"volume": prices["volume"] / scale} if "volume" in prices else {}))
