"""The endpoints. Each hands over what `gbm_pipeline.results` worked out."""

from typing import Annotated, Any

import pandas as pd
from fastapi import APIRouter, Depends, Path, Query, Request
from pydantic import StringConstraints

from gbm_pipeline.apps.api import schemas
from gbm_pipeline.apps.api.schemas import Page, Problem
from gbm_pipeline.apps.api.track_schemas import TrackRecord
from gbm_pipeline.apps.latest import Served
from gbm_pipeline.common.tickers import canonical
from gbm_pipeline.errors import NotFoundError
from gbm_pipeline.results import Results, cautions, forecasts, stocks
from gbm_pipeline.results import picks as book
from gbm_pipeline.results.return_attribution import return_attribution
from gbm_pipeline.results.risk import MOST_CAPITAL, book_risk
from gbm_pipeline.results.track import track_record

LARGEST_PAGE = 5000
LONGEST_NAME = 100
WORST_MONTHS = 12
MONTH = r"^(19|20)[0-9]{2}-(0[1-9]|1[0-2])$"

router = APIRouter(responses={404: {"model": Problem, "description": "No such ticker, month or model, or no results."}})


def _newest(request: Request) -> Served:
    return request.app.state.latest.results()


class Paging:
    def __init__(
        self, limit: Annotated[int, Query(ge=1, le=LARGEST_PAGE)] = 100, offset: Annotated[int, Query(ge=0)] = 0
    ) -> None:
        self.start, self.stop = offset, offset + limit

    def of(self, rows: pd.DataFrame, results: Results, model: str | None) -> dict[str, Any]:
        return {
            "synthetic": results.synthetic,
            "model": results.model(model),
            "total": len(rows),
            "next_offset": self.stop if self.stop < len(rows) else None,
            "items": rows.iloc[min(self.start, len(rows)) : min(self.stop, len(rows))].to_dict("records"),
        }


Newest = Annotated[Served, Depends(_newest)]
Paged = Annotated[Paging, Depends()]
Ticker = Annotated[str, Path(min_length=1, max_length=LONGEST_NAME)]
Model = Annotated[str | None, Query(max_length=LONGEST_NAME, description="The headline model by default.")]
Month = Annotated[str | None, Query(pattern=MONTH, description="YYYY-MM; the newest by default.")]
Earned = Annotated[str | None, Query(pattern=MONTH, description="YYYY-MM, a month in which returns were earned.")]
Capital = Annotated[
    float | None, Query(gt=0, le=MOST_CAPITAL, description="In data.currency; costs.capital by default.")
]
Position = Annotated[str, StringConstraints(pattern=r"^.{1,100}:[-+]?[0-9]{0,3}\.?[0-9]{1,20}$")]
Weights = Annotated[
    list[Position] | None,
    Query(max_length=LARGEST_PAGE, description="TICKER:0.05, repeated for each position; the target book by default."),
]


@router.get("/health", response_model=schemas.Health)
def health(request: Request) -> Any:
    """Whether there are results, and how new they are."""
    try:
        results = _newest(request)
        scored = results.scored_months
    except NotFoundError as error:
        return {"status": "empty", "detail": str(error)}
    return {
        "status": "ok",
        "synthetic": results.synthetic,
        "published_at": results.snapshot.published_at,
        "first_month": scored[0],
        "newest_month": scored[-1],
        "models": results.settings.models,
        "limits": results.cached(Results.limits),
    }


@router.get("/scores", response_model=Page[schemas.Score])
def scores(results: Newest, paging: Paged, model: Model = None, month: Month = None) -> Any:
    """One month's scores, best first."""
    return paging.of(results.cached(stocks.ranked_scores, model, book.scored_month(results, month)), results, model)


@router.get("/scores/{ticker:path}", response_model=Page[schemas.Score])
def score_history(results: Newest, paging: Paged, ticker: Ticker, model: Model = None) -> Any:
    """One stock's scores, oldest first."""
    name = results.snapshot.source.name_of(canonical(ticker))
    return paging.of(stocks.history(results.cached(stocks.ranked_scores, results.model(model)), name), results, model)


@router.get("/picks", response_model=schemas.Picks)
def picks(results: Newest, paging: Paged, model: Model = None, month: Month = None) -> Any:
    """One month's target weights, longs first."""
    chosen = book.scored_month(results, month)
    return paging.of(results.cached(book.picks, model, month), results, model) | {
        "months_old": cautions.months_old(chosen),
        "timing": cautions.timing(chosen),
        "warnings": results.cached(cautions.about_book, model, chosen) + cautions.conflicts(results, model, chosen),
    }


@router.get("/risk", response_model=schemas.Risk)
def risk(
    results: Newest, model: Model = None, month: Month = None, capital: Capital = None, weight: Weights = None
) -> Any:
    """One book's predicted risk, its exposures, what contributes most, and its worst months."""
    if weight:
        tickers, shares = zip(*(position.rsplit(":", 1) for position in weight), strict=True)
        found = book_risk(results, model, month, pd.Series(map(float, shares), tickers), capital)
    else:
        found = results.cached(book_risk, model, month, None, capital)
    worst = found.past_months.head(WORST_MONTHS)
    return _shaped(found, schemas.Risk, synthetic=results.synthetic, summary=found.sentence(), worst_months=worst)


def _shaped(found: object, shape: type[schemas.Shape], **others: Any) -> dict[str, Any]:
    """The attributes of `found` that `shape` has, with tables as lists and series as objects."""
    answer = {name: others[name] if name in others else getattr(found, name) for name in shape.model_fields}
    for name, value in answer.items():
        if isinstance(value, pd.DataFrame | pd.Series):
            answer[name] = value.to_dict("records") if isinstance(value, pd.DataFrame) else value.to_dict()
    return answer


@router.get("/explanations/{ticker:path}", response_model=schemas.Explanation)
def explanation(results: Newest, ticker: Ticker, model: Model = None, month: Month = None) -> Any:
    """From one score to its SHAP contributions, the raw factors and the filings."""
    why = book.explain(results, ticker, model, month)
    tables = {"contributions": why.contributions.to_dict("records"), "filings": why.filings.to_dict("records")}
    return {**vars(why), **tables, "synthetic": results.synthetic}


@router.get("/performance", response_model=schemas.Performance)
def performance(results: Newest, model: Model = None) -> Any:
    """The verdict and its statistics, gross and net, with the differences from the baselines."""
    return {
        **vars(results.summary(model)),
        "synthetic": results.synthetic,
        "model": results.model(model),
        "verdict": results.verdict(model),
        "against": results.differences(model),
        "limits": results.cached(Results.limits),
    }


@router.get("/performance/monthly", response_model=Page[schemas.MonthlyRow])
def monthly(results: Newest, paging: Paged, model: Model = None) -> Any:
    """Returns, costs, IC and deciles, oldest month first."""
    return paging.of(results.monthly(model), results, model)


@router.get("/performance/attribution", response_model=schemas.ReturnAttribution)
def attribution(results: Newest, model: Model = None, first: Earned = None, last: Earned = None) -> Any:
    """The net return from `first` to `last`, by factor, sector, name and cost. Every month by default."""
    found = results.cached(return_attribution, model, first, last)
    return _shaped(found, schemas.ReturnAttribution, synthetic=results.synthetic, summary=found.sentence())


@router.get("/track", response_model=TrackRecord)
def track(results: Newest) -> Any:
    """The forward record: each month of the backtest, the books as published and the account, with the gaps."""
    return _shaped(track_record(results), TrackRecord, synthetic=results.synthetic)


@router.get("/forecasts/{ticker:path}", response_model=schemas.CompanyForecast)
def company_forecast(results: Newest, ticker: Ticker) -> Any:
    """Next quarter's revenue, operating income and free cash flow, each with the model that is served."""
    company = results.cached(forecasts.company_forecast, ticker)
    return {**vars(company), "synthetic": results.synthetic, "forecasts": company.forecasts.to_dict("records")}


@router.get("/leaderboard", response_model=schemas.Leaderboard)
def leaderboard(results: Newest) -> Any:
    """How each forecasting model has done against the seasonal naive."""
    return {"synthetic": results.synthetic, "standings": forecasts.leaderboard(results).to_dict("records")}
