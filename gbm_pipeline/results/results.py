"""The results in one snapshot."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from gbm_pipeline.common import months
from gbm_pipeline.common.months import Month
from gbm_pipeline.config import Settings
from gbm_pipeline.errors import GbmError, NotFoundError, some, unknown
from gbm_pipeline.portfolio.backtest import backtest
from gbm_pipeline.portfolio.breakdown import ic_by_period, ic_by_segment
from gbm_pipeline.portfolio.columns import DECAY_MONTHS
from gbm_pipeline.portfolio.leaks import alarms, feature_ics
from gbm_pipeline.portfolio.market import MANDATE_COLUMNS, PANEL_COLUMNS, RETURN_COLUMNS, Market
from gbm_pipeline.portfolio.signal import spreads_and_decay
from gbm_pipeline.portfolio.statistics import estimate
from gbm_pipeline.portfolio.summary import Difference, Summary, against_baselines, factor_regression, summarise
from gbm_pipeline.portfolio.survivorship import UniverseRecord
from gbm_pipeline.portfolio.verdict import Fault, Verdict, judge, voided
from gbm_pipeline.results import own_scores
from gbm_pipeline.results.findings import standing_failures
from gbm_pipeline.results.limits import Jump, data_limits, unexplained_jumps
from gbm_pipeline.results.universe import universe_record
from gbm_pipeline.risk.model import RiskModels
from gbm_pipeline.sources.vendors.french import read_factors
from gbm_pipeline.store import parquet
from gbm_pipeline.store.manifests import Metadata
from gbm_pipeline.store.snapshot import NO_MODEL, Snapshot
from gbm_pipeline.store.trials import count_trials


class Results:
    """Fixed at the moment it is opened: a run in progress or a later one never changes it."""

    since: Month | None = None
    """The first month that is judged, where a scenario leaves out earlier ones."""
    is_what_if = False
    """Whether the books are under settings that were not run."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.settings: Settings = snapshot.settings
        self.synthetic: bool = snapshot.source.synthetic
        self.trials = count_trials(snapshot)
        # Bound to the instance, so that they go when it does.
        self._report = cache(self._read_report)
        self._scores = cache(self._read_scores)
        self._summary = cache(lambda model: summarise(self.monthly(model), self.settings, self.trials))
        self._differences = cache(self._against_baselines)

    @classmethod
    def open(cls, data_dir: str | Path = "data") -> Results:
        return cls(Snapshot.open(Path(data_dir).expanduser().resolve()))

    @property
    def as_run(self) -> Results:
        """The stored results, whatever a scenario changes."""
        return self

    def table(
        self,
        name: str,
        model: str | None = None,
        first: Month | None = None,
        last: Month | None = None,
        columns: Sequence[str] | None = None,
        categories: Sequence[str] = (),
    ) -> pd.DataFrame:
        """Rows of any table that `gbm query` sees, optionally of one model and a range of months."""
        if name not in self.snapshot.columns:
            raise NotFoundError(unknown("table", name, self.snapshot.columns))
        try:
            first, last = (None if month is None else months.parse(month) for month in (first, last))
        except ValueError as error:
            raise GbmError(str(error)) from None
        if model and "model" not in self.snapshot.columns[name]:
            raise GbmError(f"{name} is the same for every model; leave out {model!r}")
        if model and NO_MODEL in self.snapshot.tables[name]:  # Baselines and forecasters share their files.
            rows = self.table(name, None, first, last, categories=categories)
            if len(rows) and model not in (known := sorted(rows["model"].unique())):
                raise NotFoundError(f"{name} has no model {model!r} in those months; it has {', '.join(known)}")
            return rows.loc[rows["model"] == model, list(columns or rows.columns)].reset_index(drop=True)
        files = self.snapshot.files(name, model and self.model(model), first, last)
        return (
            parquet.read(files, columns, categories) if files else parquet.empty(self.snapshot.columns[name], columns)
        )

    def model(self, name: str | None = None) -> str:
        """`name`, in any case, if it is one of the run's models; the headline model if it is None."""
        if name is not None and name.lower() not in self.settings.models:
            raise NotFoundError(f"these results have no model {name!r}; they have {', '.join(self.settings.models)}")
        return name.lower() if name else self.settings.headline

    @cached_property
    def scored_months(self) -> list[Month]:
        """The months with scores, from the book's inception to `end`."""
        first, last = self.settings.inception or "", self.settings.end or "9999"
        found = [m for m in self.snapshot.months("oos_predictions", self.model()) if first <= m <= last]
        if not found:
            raise NotFoundError(f"{self.snapshot.root} holds no scores under its active settings; run `gbm run`")
        return found

    @property
    def last_judged(self) -> Month:
        """The last month whose returns may be shown: the one before a hold-out that is still hidden."""
        evaluation, newest = self.settings.evaluation, self.scored_months[-1]
        return (
            min(newest, months.shift(evaluation.holdout, -1))
            if evaluation.holdout and not evaluation.reveal
            else newest
        )

    @property
    def judged_models(self) -> list[str]:
        """Those with a return to show. A file of scores may hold only the newest month."""
        return [m for m in self.settings.models if self.snapshot.files("portfolio_report", m, last=self.last_judged)]

    @property
    def why_no_returns(self) -> str:
        evaluation, scored = self.settings.evaluation, self.scored_months
        if len(scored) > 1 and self.last_judged <= scored[0]:
            return f"evaluation.holdout = {evaluation.holdout} hides every month's return; move it past {scored[1]}"
        return "no month has a portfolio return yet; that takes `gbm run` over two scored months"

    @cached_property
    def market(self) -> Market:
        return self.market_of(self.scored_months[0], max(self.last_judged, self.scored_months[0]))

    def market_of(self, first: Month, last: Month) -> Market:
        panel, returns = (
            self.table(name, None, first, last, ["month", "ticker", *columns], ["ticker"])
            for name, columns in (("factor_panel", ["sector", *PANEL_COLUMNS]), ("monthly_returns", RETURN_COLUMNS))
        )

        def newer_table(name: str, since: Month, until: Month) -> pd.DataFrame:
            """Store format 1 has none of these."""
            if name in self.snapshot.columns:
                return self.table(name, None, since, min(until, last))
            return pd.DataFrame(columns=["month", "ticker", *MANDATE_COLUMNS])

        risk = RiskModels(lambda *span: (newer_table("risk_model", *span), newer_table("factor_covariance", *span)))
        macro, mandate = self.table("macro", last=last), newer_table("mandate", first, last)
        has_ids = "permanent ids" in self.snapshot.source.provides
        return Market.from_tables(first, last, panel, returns, macro, mandate, risk, has_ids)

    @property
    def has_risk_model(self) -> bool:
        return bool(self.snapshot.tables.get("risk_model", {}).get(NO_MODEL))

    def book_notes(self, model: str | None = None, table: str = "holdings") -> dict[Month, Metadata]:
        """What was noted as each month's book was made."""
        noted = self.snapshot.metadata
        return noted.get(f"{table} ({self.model(model)})", noted.get(table, {}))

    def score_matrix(self, model: str | None = None) -> np.ndarray:
        """Scores laid out like `market`."""
        return self._scores(self.model(model))

    def monthly(self, model: str | None = None) -> pd.DataFrame:
        """The model's rows of `portfolio_report`."""
        report = self._report("portfolio_report", self.model(model))
        if report.empty:
            raise NotFoundError(self.why_no_returns)
        return report.copy(deep=False)

    def what_if(self, settings: Settings, model: str | None = None, full: bool = True) -> pd.DataFrame:
        """Like `monthly`, under other portfolio and cost settings. Nothing is refitted or stored."""
        return backtest(
            self.score_matrix(model),
            self.market,
            settings.portfolio,
            settings.costs,
            settings.evaluation.risk_free,
            full=full,
        )

    def baselines(self) -> dict[str, pd.DataFrame]:
        """Each baseline's monthly rows: the same book and costs, on the same names."""
        by_rule = self._report("baseline_report", None).groupby("model", sort=False)
        return {str(name): rows.reset_index(drop=True) for name, rows in by_rule}

    def summary(self, model: str | None = None) -> Summary:
        """Statistics with their intervals, as in `summary().net.sharpe.low`."""
        return self._summary(self.model(model))

    def differences(self, model: str | None = None) -> dict[str, Difference]:
        """The model less each baseline and the universe, paired by month."""
        return dict(self._differences(self.model(model)))

    def verdict(self, model: str | None = None) -> Verdict:
        """The `headline` and its `reasons`, with the flags `skill`, `profitable` and `beats_baselines`."""
        if faults := self.faults(model):
            return voided(faults)
        verdict = judge(self.summary(model), self.differences(model), self.universe)
        caveat = own_scores.unaudited(self.settings, self.model(model))
        return replace(verdict, headline=f"{verdict.headline}; {caveat}") if caveat else verdict

    def faults(self, model: str | None = None) -> list[Fault]:
        """What voids the model's figures: a feature that knows the future, or a failed audit."""
        faults = []
        if self.alarms:
            names = some({name for name, _ in self.alarms})
            advice = "No honest feature does that. Check that its dates are when the values became known."
            faults.append(Fault(f"{names} seems to know the future", (*(how for _, how in self.alarms), advice)))
        if own_scores.unaudited(self.settings, name := self.model(model)):
            faults += own_scores.too_good(name, self._report("portfolio_report", name))
        for failed in standing_failures(self.snapshot, self.model(model)):
            faults.append(Fault(f"the audit's {failed.test.lower()} test failed", (failed.summary, *failed.details)))
        return faults

    @cached_property
    def feature_ics(self) -> pd.DataFrame:
        """The rows of `feature_ic`, short of a hidden hold-out."""
        first, last = self.scored_months[0], self.last_judged
        if "feature_ic" in self.snapshot.columns:
            return self.table("feature_ic", None, first, last)
        tables = (self.table(name, None, first, last) for name in ("normalised_panel", "monthly_returns"))
        return feature_ics(next(tables), next(tables), list(self.snapshot.factors))

    @cached_property
    def alarms(self) -> list[tuple[str, str]]:
        return list(alarms(self.feature_ics))

    @cached_property
    def _scored_rows(self) -> pd.DataFrame:
        span = self.scored_months[0], self.scored_months[-1]
        return self.table("oos_predictions", self.model(), *span, ["month", "ticker"], ["ticker"])

    @cached_property
    def universe(self) -> UniverseRecord:
        scored, columns = self.scored_months, ["month", "ticker", "priced_at_close", "total_return"]
        returns = self.table("monthly_returns", None, scored[0], scored[-1], columns, ["ticker"])
        return universe_record(self.snapshot, scored, self._scored_rows, returns)

    @cached_property
    def jumps(self) -> list[Jump]:
        return unexplained_jumps(self.snapshot, self.last_judged, self._scored_rows)

    def decay(self, model: str | None = None) -> pd.DataFrame:
        """The mean rank IC of a score against the return of the single month that many months ahead."""
        report = self._report("portfolio_report", self.model(model))
        if report.empty:  # After `gbm train` there are scores alone.
            report = pd.DataFrame(spreads_and_decay(self.score_matrix(model), self.market))
        ics = [{"months_ahead": lag, **vars(estimate(report[f"ic_lag_{lag}"].to_numpy()))} for lag in DECAY_MONTHS]
        return pd.DataFrame(ics).rename(columns={"value": "rank_ic"})

    def ic_breakdown(self, model: str | None = None) -> pd.DataFrame:
        """Columns: by (year, regime, sector or size), group, months, rank_ic, t, neutral_ic."""
        parts = [ic_by_period(self.monthly(model), self.market), ic_by_segment(self.score_matrix(model), self.market)]
        return pd.concat([part for part in parts if len(part)] or parts, ignore_index=True)

    def alpha(self, model: str | None = None) -> pd.DataFrame | None:
        """Alpha and loadings on the Fama-French five factors and momentum; None unless `evaluation.french` is set."""
        french = self.settings.evaluation.french
        return factor_regression(self.monthly(model), read_factors(french)) if french else None

    def limits(self) -> list[str]:
        """What limits the data, one sentence each."""
        return data_limits(self.snapshot, self.settings, self.scored_months, self.universe, self.jumps)

    def _against_baselines(self, model: str) -> dict[str, Difference]:
        others = {name: rows for name, rows in self.baselines().items() if name != model}
        return against_baselines(self.monthly(model), others)

    def _read_report(self, table: str, model: str | None) -> pd.DataFrame:
        return self.table(table, model, last=self.last_judged)

    def _read_scores(self, model: str) -> np.ndarray:
        first, last = self.market.months[0], self.market.months[-1]
        scores = self.table("oos_predictions", model, first, last, ["month", "ticker", "score"], ["ticker"])
        return self.market.matrix(scores, "score")
