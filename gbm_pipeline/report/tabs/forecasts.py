"""Company forecasts: the leaderboard with its rolling-origin errors, and one company's next quarter and price path."""

import numpy as np
import pandas as pd

from gbm_pipeline.errors import NotFoundError
from gbm_pipeline.forecasts.columns import SERVED
from gbm_pipeline.portfolio.statistics import Estimate
from gbm_pipeline.report import plots
from gbm_pipeline.report.blocks import Block, Card, Cards, Chart, Notice, Table, dollars, number, with_interval
from gbm_pipeline.results import Results, forecasts
from gbm_pipeline.results.forecasts import LABELS, CompanyForecast, PricePath

QUARTERS_SHOWN = 28
WIDEST_MISS = 4
"""Scaled residuals beyond this are drawn in the outermost bars."""
MILLION = 1e6


def leaderboard(results: Results, target: str) -> list[Block]:
    board = forecasts.leaderboard(results).query("target == @target")
    if board.empty:
        raise NotFoundError(f"no forecast of {LABELS[target].lower()} has met its filing yet")
    points = forecasts.backtest(results).query("target == @target")
    points = points.assign(miss=points["residual"] / points["scale"]).dropna(subset="miss")
    rows = [
        [
            "whichever was served" if row.model == SERVED else row.model + " (served now)" * row.served,
            with_interval(Estimate(row.mase, row.mase_low, row.mase_high, np.nan)),
            with_interval(Estimate(row.versus_naive, row.versus_naive_low, row.versus_naive_high, np.nan), ".2f"),
            *(number(row.coverage, ".0%"), f"{row.points:,}", f"{row.companies:,}"),
        ]
        for row in board.sort_values("mase").itertuples()
    ]
    return [
        Table(
            f"Leaderboard: next quarter's {LABELS[target].lower()}",
            "Lower is better: under 1 against the naive, a model beats repeating last year's quarter.",
            ["Model", "MASE (95% interval)", "Against the naive", "Inside the 80% interval", "Forecasts", "Companies"],
            rows,
            wide=True,
        ),
        _by_origin(points),
        _residuals(points.loc[points["served"], "miss"]),
    ]


def _by_origin(points: pd.DataFrame) -> Chart:
    errors = (
        points["miss"].abs().groupby([points["model"], pd.DatetimeIndex(points["month"]).to_period("Q").start_time])
    )
    traces = [plots.line(model, rows.droplevel(0)) for model, rows in errors.median().groupby(level=0)]
    return Chart(
        "rolling_origin",
        "Error by forecast origin",
        "Each forecast used only what was filed by its origin; a good model stays below the naive in most quarters.",
        plots.over_time(traces, plots.axis("Median scaled error", ".2f", rangemode="tozero")),
    )


def _residuals(misses: pd.Series) -> Chart:
    counts, edges = np.histogram(misses.clip(-WIDEST_MISS, WIDEST_MISS), 41, (-WIDEST_MISS, WIDEST_MISS))
    bars = {"type": "bar", "x": plots.values((edges[:-1] + edges[1:]) / 2), "y": counts.tolist()}
    return Chart(
        "residuals",
        "Residuals of the served forecasts",
        "A narrow peak at zero is accurate and unbiased; the outermost bars hold all larger misses.",
        plots.figure([bars], plots.axis("Actual less forecast, scaled as in MASE", ".1~f"), plots.axis("Forecasts")),
    )


def outlook(results: Results, ticker: str) -> list[Block]:
    """Whichever of a company's forecasts are built."""
    try:
        blocks = _next_quarter(results, forecasts.company_forecast(results, ticker))
    except NotFoundError as error:
        blocks = [Notice("", [f"None: {error}."], label="Next quarter's forecast", wide=True)]
    if ticker in results.settings.forecasts.watchlist:
        try:
            blocks.append(_price_forecast(forecasts.price_path(results, ticker)))
        except NotFoundError as error:
            blocks.append(Notice("", [f"{error}."], label="Price forecast", wide=True))
    return blocks


def _next_quarter(results: Results, company: CompanyForecast) -> list[Block]:
    cards = [
        Card(
            f"{LABELS[row.target]} forecast, {row.period_end:%Y-%m}",
            dollars(row.forecast),
            f"80%: {dollars(row.low)} to {dollars(row.high)}, by {row.model}"
            if pd.notna(row.low)
            else f"by {row.model}",
        )
        for row in company.forecasts.itertuples()
    ]
    try:
        settled = forecasts.backtest(results, company.ticker).query("served")
    except NotFoundError:
        settled = company.forecasts.iloc[:0]
    served = pd.concat([settled, company.forecasts]).drop_duplicates(["target", "period_end"])
    filed = company.history.set_index("period_end").tail(QUARTERS_SHOWN)
    served = served[served["period_end"] >= filed.index[0]].set_index("period_end").sort_index()
    return [
        Cards(cards),
        *([Notice("", company.notes, label="About these forecasts", wide=True)] if company.notes else []),
        *(_quarters(name, filed[name], served[served["target"] == name]) for name in company.forecasts["target"]),
    ]


def _quarters(target: str, filed: pd.Series, served: pd.DataFrame) -> Chart:
    millions = served[["forecast", "low", "high"]] / MILLION
    traces = [
        *plots.band("80% interval", millions["low"], millions["high"]),
        plots.line("forecast", millions["forecast"], plots.BLUE) | {"mode": "lines+markers"},
        plots.line("as filed", filed / MILLION, plots.INK) | {"mode": "markers"},
    ]
    return Chart(
        f"forecast_{target}",
        f"{LABELS[target]} by quarter",
        "Each forecast was made a quarter ahead, and the last is open; four dots in five should fall in the band.",
        plots.over_time(traces, plots.axis("$ millions", ",.0f")),
    )


def _price_forecast(price: PricePath) -> Chart:
    path = price.path.set_index("date")
    traces = [
        *plots.band("80% interval", path["low"], path["high"]),
        plots.line("forecast", path["forecast"], plots.BLUE),
        plots.line("last price", path["last_price"], plots.INK, 1, dash="dot"),
    ]
    y = plots.axis("Last close = 100" if price.is_index else "Price ($)", ",.2~f")
    title = f"Price forecast from the close of {price.month}"
    return Chart("price_forecast", title, price.verdict, plots.over_time(traces, y, day="%d %b %Y"))
