"""Single factors, judged with no fit."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property

import numpy as np
import pandas as pd

from gbm_pipeline.common import months
from gbm_pipeline.common.arrays import monthly_matrices, ratio
from gbm_pipeline.common.months import Month
from gbm_pipeline.errors import GbmError, some
from gbm_pipeline.factors.registry import factors_in, set_names
from gbm_pipeline.portfolio.breakdown import ic_by_period, ic_by_segment
from gbm_pipeline.portfolio.columns import DECAY_MONTHS
from gbm_pipeline.portfolio.leaks import alarms, feature_ics
from gbm_pipeline.portfolio.signal import information, spreads_and_decay
from gbm_pipeline.portfolio.statistics import estimate, yearly_mean
from gbm_pipeline.portfolio.verdict import FEWEST_MONTHS
from gbm_pipeline.results import factor_statistics as measure
from gbm_pipeline.results.limits import SYNTHETIC, survivorship
from gbm_pipeline.results.results import Results
from gbm_pipeline.results.universe import universe_record
from gbm_pipeline.risk.model import STYLES
from gbm_pipeline.store.snapshot import FactorNote

FALSE_DISCOVERY_RATE = 0.05
MOST_QUANTILES = 20
FEWEST_MONTHS_FOR_T = 10
"""Two alike months at the start of a year would otherwise look like a certainty."""


class FactorResults:
    """Each table has a `factor` column. Months are those in which returns are earned, short of a hidden hold-out."""

    def __init__(
        self,
        results: Results,
        names: Sequence[str] = (),
        more: Results | None = None,
        quantiles: int = 5,
        first: Month | None = None,
        last: Month | None = None,
    ) -> None:
        """Without `names`, every factor. `more` has those that `results` lacks, and wins where both have one."""
        if not isinstance(quantiles, int) or not 2 <= quantiles <= MOST_QUANTILES:
            raise GbmError(f"quantiles = {quantiles!r}: give a whole number from 2 to {MOST_QUANTILES}")
        self.settings, self.synthetic, self.quantile_count = results.settings, results.synthetic, quantiles
        self.is_overview = not names
        self._results, self._span = results, _judged_span(results, first, last)
        self._market = results.market_of(*self._span)
        self.period = months.shift(self._span[0], 1), self._span[1]
        self._months = pd.to_datetime(self._market.months)
        self._holders = {name: holder for holder in (results, more) if holder for name in holder.snapshot.factors}
        if more:
            _require_same_returns(results, more, self._span)
        self._values: dict[str, np.ndarray] = {}
        for holder in dict.fromkeys(self._holders.values()):
            self._values |= self._matrices(holder, "factor_panel", [n for n, h in self._holders.items() if h is holder])
        self._ranked = cache(lambda name: measure.Ranked(self._values[name]))
        self._record = cache(self._ic_and_coverage)
        self.names = [name for name in names or self._values if self._record(name)["rank_ic"].count()]
        self.unjudged = [name for name in names or self._values if name not in self.names]
        """They have no value, or the same for every stock."""
        if (names and self.unjudged) or not self.names:
            raise GbmError(
                f"{some(self.unjudged)} cannot be judged: in no month from {self._span[0]} to {self._span[1]} "
                "do three names have values that differ"
            )

    def note(self, name: str) -> FactorNote:
        return self._holders[name].snapshot.factors[name]

    def signal(self, name: str) -> dict[str, float]:
        """A factor's own figures in `summary`."""
        record = self._record(name)
        ic = estimate((ics := record["rank_ic"].dropna()).to_numpy())
        return (
            {"months": len(ics), "rank_ic": ic.value, "low": ic.low, "high": ic.high, "t": ic.t}
            | {"icir": ics.mean() / (ics.std() or np.nan), "hit_rate": (ics > 0).mean()}
            | record[["coverage", "autocorrelation"]].mean().to_dict()
        )

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row per factor, surest first. `q_value` allows for all the rows; `discovery` is a q of 5% or less."""
        table = pd.DataFrame({"factor": n, "family": self.note(n).family, **self.signal(n)} for n in self.names)
        # On a shorter record, Newey-West errors are too small for a p-value to mean what it says.
        t = table["t"].where(table["months"] >= FEWEST_MONTHS).to_numpy()
        p, q = measure.false_discovery_rates(t, table["months"].to_numpy())
        table = table.assign(p_value=p, q_value=q, discovery=q <= FALSE_DISCOVERY_RATE)
        return table.sort_values("t", key=abs, ascending=False, kind="stable", ignore_index=True)

    @cached_property
    def monthly(self) -> pd.DataFrame:
        """month, rank_ic, neutral_ic, coverage, autocorrelation, ic_lag_h; with a score, added_ic and score_ic."""

        def of(name: str) -> pd.DataFrame:
            values, market = self._values[name], self._market
            columns = information(values, market, "") | spreads_and_decay(values, market)
            kept = {key: columns[key] for key in ("neutral_ic", *(f"ic_lag_{lag}" for lag in DECAY_MONTHS))}
            added = {} if self._scores is None else measure.beyond_score(values, self._scores, market)
            return self._record(name).join(pd.DataFrame(kept | added))

        return self._each(of)

    @cached_property
    def breakdown(self) -> pd.DataFrame:
        """by (year, regime, sector or size), group, months, rank_ic, t, neutral_ic."""

        def of(name: str) -> pd.DataFrame:
            by_period = ic_by_period(rows_of(self.monthly, name), self._market)
            parts = [by_period, ic_by_segment(self._values[name], self._market)]
            table = pd.concat([part for part in parts if len(part)], ignore_index=True)
            return table.assign(t=table["t"].where(table["months"] >= FEWEST_MONTHS_FOR_T))

        return self._each(of)

    @cached_property
    def monthly_quantiles(self) -> pd.DataFrame:
        """quantile, month, mean_return from close to close, and as traded: gross_return, net_return and turnover."""

        def of(name: str) -> pd.DataFrame:
            given = self._values[name], self._market, self.quantile_count
            books, frames = measure.quantile_books(*given, self.settings.costs), []
            for label, returns in measure.quantile_returns(*given).items():
                traded = {key: books[label][key] for key in ("gross_return", "net_return", "turnover", "new_names")}
                frame = pd.DataFrame({"quantile": label, "month": self._months, "mean_return": returns, **traded})
                # A month in which the book is only sold still costs.
                frames.append(frame[frame["mean_return"].notna() | (frame["turnover"] > 0)])
            return pd.concat(frames)

        return self._each(of)

    @cached_property
    def quantiles(self) -> pd.DataFrame:
        """The means of `monthly_quantiles`. Returns are yearly, with the interval and t of the net return."""
        rows = []
        for (name, label), monthly in self.monthly_quantiles.groupby(["factor", "quantile"], sort=False):
            net = estimate(monthly["net_return"].to_numpy(), yearly_mean)
            rows.append(
                {"factor": name, "quantile": label}
                | {key: yearly_mean(monthly[key].dropna().to_numpy()) for key in ("mean_return", "gross_return")}
                | {"net_return": net.value, "low": net.low, "high": net.high, "t": net.t}
                | monthly[["turnover", "new_names"]].mean().to_dict()
            )
        return pd.DataFrame(rows)

    @cached_property
    def decay(self) -> pd.DataFrame:
        """The mean rank IC against the return of the single month that many months ahead."""
        columns = {lag: f"ic_lag_{lag}" for lag in DECAY_MONTHS}
        return self._each(lambda name: self._estimates(name, "months_ahead", columns))

    @cached_property
    def beyond_score(self) -> pd.DataFrame | None:
        """`added_ic` and `score_ic`, on the names and months that have both. None without scores."""
        if self._scores is None:
            return None
        return self._each(lambda name: self._estimates(name, "measure", {key: key for key in ("added_ic", "score_ic")}))

    @cached_property
    def correlations(self) -> pd.DataFrame:
        """kind (factor, style or score), other, and the mean monthly rank correlation; the strongest first."""
        results = self._results
        styles = self._matrices(results, "risk_model", list(STYLES)) if results.has_risk_model else {}
        others = {("factor", name): self._ranked(name) for name, v in self._values.items() if not np.isnan(v).all()}
        others |= {("style", name): measure.Ranked(self._eligible_only(values)) for name, values in styles.items()}
        if self._scores is not None:
            others["score", results.model()] = measure.Ranked(self._scores)

        def of(name: str) -> pd.DataFrame:
            rows = [
                (*other, pd.Series(self._ranked(name).correlations(ranked)).mean())
                for other, ranked in others.items()
                if other != ("factor", name)
            ]
            table = pd.DataFrame(rows, columns=["kind", "other", "correlation"]).dropna()
            return table.sort_values("correlation", key=abs, ascending=False, kind="stable")

        return self._each(of)

    def limits(self) -> list[str]:
        """What limits the data, one sentence each."""
        snapshot, evaluation = self._results.snapshot, self.settings.evaluation
        eligible = self._rows({"sector": self._market.fields["sector"]})
        returns = self._rows({key: self._market.fields[key] for key in ("priced_at_close", "total_return")})
        returns["priced_at_close"] = returns["priced_at_close"] == 1
        universe = universe_record(snapshot, self._market.months, eligible, returns)
        lines = [SYNTHETIC] * self.synthetic + survivorship(snapshot, universe)
        if (count := len(self._months) - 1) < FEWEST_MONTHS:
            lines.append(f"Only {count} months of returns: under {FEWEST_MONTHS}, intervals and t-statistics flatter.")
        if evaluation.holdout and not evaluation.reveal:
            lines.append(f"Returns from {evaluation.holdout} on are held out; evaluation.reveal shows them.")
        return lines

    def alarms(self) -> list[str]:
        """Of the user's own factors, since nothing else checks their dates."""
        built_in = {factor.name for factor in factors_in(set_names())}
        if not (own := [name for name in self.names if name not in built_in]):
            return []
        ranks = {name: self._ranked(name).ranks for name in own}
        panel = self._rows({"sector": self._market.fields["sector"], **ranks})
        returns = self._rows({"total_return": self._market.fields["total_return"]})
        return [f"{name} seems to know the future: {how}" for name, how in alarms(feature_ics(panel, returns, own))]

    @cached_property
    def _scores(self) -> np.ndarray | None:
        model = self._results.model()
        if not self._results.snapshot.files("oos_predictions", model, self._span[0], months.shift(self._span[1], -1)):
            return None
        return self._matrices(self._results, "oos_predictions", ["score"], model)["score"]

    @cached_property
    def _next_returns(self) -> measure.Ranked:
        returns = self._market.fields["total_return"]
        return measure.Ranked(self._eligible_only(np.vstack([returns[1:], np.full_like(returns[:1], np.nan)])))

    def _eligible_only(self, values: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(self._market.fields["sector"]), np.nan, values)

    def _ic_and_coverage(self, name: str) -> pd.DataFrame:
        ranked, eligible = self._ranked(name), np.count_nonzero(~np.isnan(self._market.fields["sector"]), 1)
        at_the_close = {
            "rank_ic": ranked.correlations(self._next_returns),
            "coverage": ratio(ranked.counts, eligible),
            "autocorrelation": ranked.autocorrelations(),
        }
        columns = {key: measure.a_month_later(values) for key, values in at_the_close.items()}
        return pd.DataFrame({"month": self._months, **columns}).dropna(subset="coverage")

    def _matrices(
        self, holder: Results, table: str, columns: list[str], model: str | None = None
    ) -> dict[str, np.ndarray]:
        rows = holder.table(table, model, *self._span, ["month", "ticker", *columns], ["ticker"])
        return monthly_matrices(rows, columns, *self._span, self._market.tickers)

    def _rows(self, matrices: dict[str, np.ndarray]) -> pd.DataFrame:
        """A row wherever the first matrix has a value."""
        row, column = np.nonzero(~np.isnan(next(iter(matrices.values()))))
        keys = {"month": self._months[row], "ticker": pd.Categorical.from_codes(column, self._market.tickers)}
        return pd.DataFrame(keys | {name: matrix[row, column] for name, matrix in matrices.items()})

    def _estimates(self, name: str, heading: str, columns: dict) -> pd.DataFrame:
        monthly = rows_of(self.monthly, name)
        rows = [{heading: label, **vars(estimate(monthly[column].to_numpy()))} for label, column in columns.items()]
        return pd.DataFrame(rows).rename(columns={"value": "rank_ic"})

    def _each(self, table_of: Callable[[str], pd.DataFrame]) -> pd.DataFrame:
        tables = pd.concat({name: table_of(name) for name in self.names}, names=["factor", None])
        return tables.reset_index("factor").reset_index(drop=True)


def rows_of(table: pd.DataFrame, name: str) -> pd.DataFrame:
    return table[table["factor"] == name]


def _judged_span(results: Results, first: Month | None, last: Month | None) -> tuple[Month, Month]:
    """From the first month whose values count to the last whose returns do."""
    settings, known = results.settings, results.snapshot.months("factor_panel")
    if not known:
        raise GbmError("no name is eligible in any month: a name needs 12 months of prices and must pass [universe]")
    holdout = None if settings.evaluation.reveal else settings.evaluation.holdout
    start = max(filter(None, [known[0], settings.start, first and months.shift(first, -1)]))
    stop = min(filter(None, [known[-1], settings.end, last, holdout and months.shift(holdout, -1)]))
    if stop <= start:
        hidden = f", and evaluation.holdout hides the returns from {holdout} on" * bool(holdout)
        raise GbmError(f"no month can be judged: values begin in {start} and returns end in {stop}{hidden}")
    return start, stop


def _require_same_returns(results: Results, more: Results, span: tuple[Month, Month]) -> None:
    """Files are named by their content. Values from other prices would be judged on the wrong returns."""
    then, now = (each.snapshot.files("monthly_returns", None, *span) for each in (results, more))
    if then != now:
        raise GbmError("the prices have changed since these results were made; run again before judging a new factor")
