"""What `gbm forecast` prints."""

from __future__ import annotations

from types import SimpleNamespace
from typing import TYPE_CHECKING

from gbm_pipeline.cli.output import interval, number, say, show_table, write_csv

if TYPE_CHECKING:
    import pandas as pd

    from gbm_pipeline.results import Results
    from gbm_pipeline.results.forecasts import CompanyForecast, PricePath

REASONS_SHOWN = 3
FEATURES_SHOWN = 4


def _spread(value: float, low: float, high: float, spec: str) -> str:
    return interval(SimpleNamespace(value=value, low=low, high=high), spec)


def _begin(results: Results, rows: pd.DataFrame, csv: bool) -> bool:
    """Says if the data is synthetic and writes `rows` if CSV was asked for. True if the tables should follow."""
    from gbm_pipeline.results.limits import SYNTHETIC

    if results.synthetic:
        say(SYNTHETIC, "yellow", stderr=csv)
    if csv:
        dates = {name: rows[name].dt.date for name in rows.select_dtypes("datetime")}
        write_csv(list(rows), rows.assign(**dates).itertuples(index=False))
    return not csv


def show_company(results: Results, company: CompanyForecast, csv: bool) -> None:
    from gbm_pipeline.results.forecasts import LABELS

    if not _begin(results, company.forecasts, csv):
        return
    newest, rows = company.history.iloc[-1], []
    spec = ",.0f" if company.forecasts["forecast"].abs().max() >= 1e9 else ",.1f"
    for row in company.forecasts.itertuples():
        forecast, low, high, before, last = (
            dollars / 1e6 for dollars in (row.forecast, row.low, row.high, row.year_ago, newest[row.target])
        )
        rows.append(
            [
                LABELS[row.target],
                _spread(forecast, low, high, spec),
                number(before, spec),
                number(last, spec),
                row.model,
            ]
        )
    title = (
        f"{company.ticker}: the quarter ending about {company.forecasts['period_end'].iloc[0]:%Y-%m-%d}, in $ millions"
    )
    show_table(["", "Forecast (80% interval)", "A year before", "Last quarter", "Model"], rows, title, left=(0, 4))
    reasons = company.reasons[company.reasons["feature"] != "base_value"]
    shown = [
        [label, row.description, f"{row.contribution:+.1%}"]
        for target, label in LABELS.items()
        for row in reasons[reasons["target"] == target].head(REASONS_SHOWN).itertuples()
    ]
    if shown:
        title = "What moved each forecast most from its rule-of-thumb baseline (SHAP)"
        show_table(["", "Feature", "Effect"], shown, title, left=(0, 1))
    say(f"From filings up to the {newest['form']} filed {newest['filed']:%Y-%m-%d} ({newest['accession']}).")
    for note in company.notes:
        say(note, "yellow")


def show_leaderboard(results: Results, board: pd.DataFrame, since: str | None, csv: bool) -> None:
    from gbm_pipeline.config.forecasts import NAIVE
    from gbm_pipeline.forecasts.columns import SERVED
    from gbm_pipeline.results.forecasts import LABELS

    if not _begin(results, board, csv):
        return
    for target, rows in board.groupby("target", sort=False):
        cells = [
            [
                "as served then" if row.model == SERVED else row.model + " *" * row.served,
                _spread(row.mase, row.mase_low, row.mase_high, ".3f"),
                "1"
                if row.model == NAIVE
                else _spread(row.versus_naive, row.versus_naive_low, row.versus_naive_high, ".3f"),
                number(row.coverage, ".1%"),
            ]
            for row in rows.itertuples()
        ]
        counts = f"{rows['points'].iloc[0]:,} forecasts of {rows['companies'].iloc[0]:,} companies"
        title = f"{LABELS[target]}: {counts}" + (f", made since {since}" if since else "")
        show_table(["Model", "MASE (95% interval)", "Against the naive", "In 80% interval"], cells, title)
    say("* Served now, chosen on all past forecasts; a tie goes to the model higher in the list. Lower MASE is better.")
    for target in board.loc[board["served"] & (board["model"] == NAIVE), "target"]:
        say(f"{LABELS[target]}: no model clearly beats the seasonal naive, so the naive is served.", "yellow")


def show_price_path(results: Results, price: PricePath, csv: bool) -> None:
    if not _begin(results, price.path, csv):
        return
    path, last = price.path, price.path["last_price"].iloc[0]
    shown = path[(path["days_ahead"] == 1) | ((len(path) - path["days_ahead"]) % max(len(path) // 4, 1) == 0)]
    show_table(
        ["Date", "Days ahead", "Forecast (80% interval)", "Change"],
        [
            [
                f"{row.date:%Y-%m-%d}",
                row.days_ahead,
                _spread(row.forecast, row.low, row.high, ",.2f"),
                f"{row.forecast / last - 1:+.1%}",
            ]
            for row in shown.drop_duplicates().itertuples()
        ],
        f"{price.ticker} from {last:,.2f} at the close of {price.month}"
        + (" (an index: the source has no as-traded prices)" if price.is_index else ""),
    )
    show_table(
        ["", "XGBoost", "Random walk", "Difference"],
        [
            [metric.upper(), *(interval(row, ".1%" if metric == "mape" else ".2f") for row in rows.itertuples())]
            for metric, rows in price.accuracy.groupby("metric", sort=False)
        ],
        f"Errors of {price.backtest['origin'].nunique()} earlier paths (95% intervals)",
    )
    lags, depth, trees = price.choice
    say(f"Chosen on paths before those: {lags} lagged prices, {trees} trees of depth {depth}.")
    gains = ", ".join(f"{row.feature} {row.gain:.0%}" for row in price.importance.head(FEATURES_SHOWN).itertuples())
    say(f"Largest shares of the gain: {gains}.")
    say(price.verdict, "bold")
