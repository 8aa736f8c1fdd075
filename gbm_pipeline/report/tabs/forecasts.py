"""Company forecasts: the leaderboard with its rolling-origin errors, and one company's next quarter and price path."""

import numpy as np
import pandas as pd

from gbm_pipeline.config.forecasts import NAIVE
from gbm_pipeline.errors import NotFoundError
from gbm_pipeline.forecasts.columns import SERVED
from gbm_pipeline.portfolio.statistics import Estimate
from gbm_pipeline.report import plots
from gbm_pipeline.report.blocks import Block, Chart, Notice, Table, number, with_interval
from gbm_pipeline.results import Results, forecasts
from gbm_pipeline.results.forecasts import LABELS, CompanyForecast, PricePath

QUARTERS_SHOWN = 28
REASONS_SHOWN = 3
FEATURES_SHOWN = 4
WIDEST_MISS = 4
"""Scaled residuals beyond this are drawn in the outermost bars."""
MILLION = 1e6
OVERRUN_DAYS = 7


def leaderboard(results: Results, target: str) -> list[Block]:
    board = forecasts.leaderboard(results).query("target == @target")
    if board.empty:
        raise NotFoundError(f"no forecast of {LABELS[target].lower()} has met its filing yet")
    points = forecasts.backtest(results).query("target == @target")
    points = points[points["month"] >= results.since] if results.since else points
    points = points.assign(miss=points["residual"] / points["scale"]).dropna(subset="miss")
    return [*standings(board, results.since), _by_origin(points), _residuals(points.loc[points["served"], "miss"])]


def standings(board: pd.DataFrame, since: str | None = None) -> list[Block]:
    """A table for each target on the leaderboard."""
    blocks: list[Block] = []
    for target, models in board.groupby("target", sort=False):
        rows = [
            [
                "as served then" if row.model == SERVED else row.model + " *" * row.served,
                _between(row.mase, row.mase_low, row.mase_high),
                "1" if row.model == NAIVE else _between(row.versus_naive, row.versus_naive_low, row.versus_naive_high),
                number(row.coverage, ".1%"),
                number(row.interval_score, ".2f"),
            ]
            for row in models.itertuples()
        ]
        counts = f"{models['points'].iloc[0]:,} forecasts of {models['companies'].iloc[0]:,} companies"
        title = f"{LABELS[target]}: {counts}" + (f", made since {since}" if since else "")
        reading = "Lower is better: under 1 against the naive, a model beats repeating last year's quarter."
        header = ["Model", "MASE (95% interval)", "Against the naive", "In 80% interval", "Interval score"]
        blocks.append(Table(title, reading, header, rows, wide=True))
    notes = [
        f"{LABELS[target]}: no model clearly beats the seasonal naive, so the naive is served."
        for target in board.loc[board["served"] & (board["model"] == NAIVE), "target"]
    ]
    served = "* Served now, chosen on all past forecasts; a tie goes to the model higher in the list."
    return [*blocks, Notice("", [served, *notes], "caution" if notes else "plain", wide=True)]


def _between(value: float, low: float, high: float, spec: str = ".3f") -> str:
    return with_interval(Estimate(value, low, high, np.nan), spec)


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
        company = forecasts.company_forecast(results, ticker)
        blocks = [*next_quarter(company), *_past_quarters(results, company)]
    except NotFoundError as error:
        blocks = [Notice("", [f"None: {error}."], label="Next quarter's forecast", wide=True)]
    if ticker in results.settings.forecasts.watchlist:
        try:
            blocks += price_forecast(forecasts.price_path(results, ticker))
        except NotFoundError as error:
            blocks.append(Notice("", [f"{error}."], label="Price forecast", wide=True))
    return blocks


def next_quarter(company: CompanyForecast) -> list[Block]:
    newest, rows = company.history.iloc[-1], []
    spec = ",.0f" if company.forecasts["forecast"].abs().max() >= 1e9 else ",.1f"
    for row in company.forecasts.itertuples():
        forecast = _between(row.forecast / MILLION, row.low / MILLION, row.high / MILLION, spec)
        earlier = (number(dollars / MILLION, spec) for dollars in (row.year_ago, newest[row.target]))
        rows.append([LABELS[row.target], forecast, *earlier, row.model])
    end = company.forecasts["period_end"].iloc[0]
    title = f"{company.ticker}: the quarter ending in {_closing_month(end):%B %Y}, in $ millions"
    source = f"From filings up to the {newest['form']} filed {newest['filed']:%Y-%m-%d} ({newest['accession']})."
    header = ["", "Forecast (80% interval)", "A year before", "Last quarter", "Model"]
    blocks: list[Block] = [Table(title, source, header, rows, (0, 4))]
    reasons = company.reasons[company.reasons["feature"] != "base_value"]
    if largest := [
        [label, row.description, f"{row.contribution:+.1%}"]
        for target, label in LABELS.items()
        for row in reasons[reasons["target"] == target].head(REASONS_SHOWN).itertuples()
    ]:
        reading = "SHAP values, as changes from a rule-of-thumb baseline."
        blocks.append(Table("What moved each forecast most", reading, ["", "Feature", "Effect"], largest, (0, 1)))
    if company.notes:
        blocks.append(Notice("", company.notes, "caution", "About these forecasts", wide=True))
    return blocks


def _closing_month(period_end: pd.Timestamp) -> pd.Timestamp:
    """A quarter of 13 weeks may end a few days into the next month, as Apple's March quarter did on 1 April 2023."""
    return period_end - pd.Timedelta(days=OVERRUN_DAYS) + pd.offsets.MonthEnd(0)


def _past_quarters(results: Results, company: CompanyForecast) -> list[Chart]:
    try:
        settled = forecasts.backtest(results, company.ticker).query("served")
    except NotFoundError:
        settled = company.forecasts.iloc[:0]
    served = pd.concat([settled, company.forecasts]).drop_duplicates(["target", "period_end"])
    filed = company.history.set_index("period_end").tail(QUARTERS_SHOWN)
    served = served[served["period_end"] >= filed.index[0]].set_index("period_end").sort_index()
    served, filed = served.rename(index=_closing_month), filed.rename(index=_closing_month)
    return [_quarters(name, filed[name], served[served["target"] == name]) for name in company.forecasts["target"]]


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


def price_forecast(price: PricePath) -> list[Block]:
    path = price.path.set_index("date")
    traces = [
        *plots.band("80% interval", path["low"], path["high"]),
        plots.line("forecast", path["forecast"], plots.BLUE),
        plots.line("last price", path["last_price"], plots.INK, 1, dash="dot"),
    ]
    y = plots.axis("Last close = 100" if price.is_index else "Price", ",.2~f")
    title = f"Price forecast from the close of {price.month}"
    reading = "The dotted line is the last price, which is the random walk's forecast."
    errors = [
        [metric.upper(), *(with_interval(row, ".1%" if metric == "mape" else ".2f") for row in rows.itertuples())]
        for metric, rows in price.accuracy.groupby("metric", sort=False)
    ]
    lags, depth, trees = price.choice
    gains = ", ".join(f"{row.feature} {row.gain:.0%}" for row in price.importance.head(FEATURES_SHOWN).itertuples())
    return [
        Chart("price_forecast", title, reading, plots.over_time(traces, y, day="%d %b %Y"), table=_path(price)),
        Table(
            f"Errors of {price.backtest['origin'].nunique()} earlier paths (95% intervals)",
            f"Chosen on paths before those: {lags} lagged prices, {trees} trees of depth {depth}.",
            ["", "XGBoost", "Random walk", "Difference"],
            errors,
        ),
        Notice(price.verdict, [f"Largest shares of the gain: {gains}."], wide=True),
    ]


def _path(price: PricePath) -> Table:
    path, last = price.path, price.path["last_price"].iloc[0]
    shown = path[(path["days_ahead"] == 1) | ((len(path) - path["days_ahead"]) % max(len(path) // 4, 1) == 0)]
    rows = [
        [
            *(f"{row.date:%Y-%m-%d}", str(row.days_ahead)),
            *(_between(row.forecast, row.low, row.high, ",.2f"), f"{row.forecast / last - 1:+.1%}"),
        ]
        for row in shown.itertuples()
    ]
    title = f"{price.ticker} from {last:,.2f} at the close of {price.month}"
    reading = "This is an index: the source has no as-traded prices." * price.is_index
    return Table(title, reading, ["Date", "Days ahead", "Forecast (80% interval)", "Change"], rows)
