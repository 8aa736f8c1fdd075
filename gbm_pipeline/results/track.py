"""The forward record: each month's returns and gaps, its verdict, and what trading really cost."""

from contextlib import suppress
from dataclasses import dataclass, replace

import pandas as pd

from gbm_pipeline.account.verdict import ForwardVerdict, RealisedCosts, judge_forward, realised_costs
from gbm_pipeline.engine.past import rows_digests
from gbm_pipeline.engine.recording import counted_rows
from gbm_pipeline.errors import DamagedError, NotFoundError
from gbm_pipeline.portfolio.summary import alternative_in_words, alternative_return
from gbm_pipeline.results.account import NO_TRADED_CLOSES
from gbm_pipeline.results.results import Results
from gbm_pipeline.store import journal

PAPER_COLUMNS = ("gross_return", "net_exposure", "gross_exposure")


@dataclass(frozen=True)
class TrackRecord:
    monthly: pd.DataFrame
    """The rows of `track_record`."""
    verdict: ForwardVerdict
    costs: RealisedCosts | None
    notes: list[str]


def track_record(results: Results) -> TrackRecord:
    """Of the books that were published and the account, whichever model is being looked at."""
    if "track_record" not in results.snapshot.columns:
        raise NotFoundError("these results have no track record; `gbm run` makes one")
    # Whatever months or settings are being tried, the record is what it was.
    as_run = results.as_run
    rows, backtest = as_run.table("track_record"), as_run.table("portfolio_report", as_run.model())
    # The baselines know what cash and the market earned, also in months that today's model has no scores for.
    markets = pd.concat([backtest, as_run.table("baseline_report")]).drop_duplicates("month")
    paper = rows.dropna(subset="paper_return").merge(markets, on="month")
    paper = paper.assign(**{name: paper[f"paper_{name}"] for name in PAPER_COLUMNS})
    alternative, _, beta = alternative_return(paper)
    verdict = judge_forward(
        paper["paper_return"].to_numpy() - alternative,
        backtest["net_return"].to_numpy() - alternative_return(backtest)[0],
        alternative_in_words(paper, beta),
    )
    if _left_out(as_run):
        verdict = replace(verdict, headline=f"{verdict.headline}, but the record is incomplete", profitable=False)
    return TrackRecord(rows, verdict, realised_costs(rows, as_run.settings.costs), _notes(as_run, rows))


def lacks_entries(results: Results) -> bool:
    """Whether the account has changed, in the months that are built, since the record was made."""
    noted = results.snapshot.metadata.get("track_record", {})
    if not noted:
        return True
    rows, last = counted_rows(results.snapshot.root, results.settings), max(noted)
    return next(rows_digests(rows, [last])) != noted[last].get("entries")


def _left_out(results: Results) -> list[str]:
    noted = results.snapshot.metadata.get("track_record", {})
    return noted[max(noted)].get("damage", []) if noted else []


def _notes(results: Results, rows: pd.DataFrame) -> list[str]:
    snapshot, noted = results.snapshot, results.snapshot.metadata.get("track_record", {})
    shown = [f"{month:%Y-%m}" for month in rows["month"]]
    notes = [f"{month}: {noted[month]['doubts']}" for month in shown if "doubts" in noted.get(month, {})]
    notes += [f"This record is incomplete: {reason}." for reason in _left_out(results)]
    with suppress(DamagedError):  # The run has named that.
        notes += ["The account has entries that this lacks; `gbm track` or `gbm run` brings them in."] * lacks_entries(
            results
        )
    if carried := int((rows["paper_return"].notna() & rows["traded_on"].isna()).sum()):
        notes.append(f"Months with no new book in time, in which the paper book kept what it held: {carried}.")
    if (rows["nav"].notna() & rows["account_return"].isna()).any():
        notes.append("The account has no return in a month when it gained or lost on no capital; record the deposit.")
    if (snapshot.root / journal.FOLDER).is_dir() and not snapshot.source.knows_traded_closes:
        notes.append(f"The account is left out: {NO_TRADED_CLOSES}.")
    if results.last_judged < results.scored_months[-1]:
        notes.append(f"Months after {results.last_judged} are hidden by evaluation.holdout.")
    return notes
