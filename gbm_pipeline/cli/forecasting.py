"""The forecast command."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

from gbm_pipeline.cli.options import Csv, Flags, with_flags
from gbm_pipeline.common import months
from gbm_pipeline.errors import GbmError

if TYPE_CHECKING:
    from gbm_pipeline.config import Settings
    from gbm_pipeline.results import Results


@with_flags
def forecast(
    flags: Flags,
    ticker: Annotated[str | None, typer.Argument(metavar="[TICKER]", help="The company to forecast.")] = None,
    leaderboard: Annotated[bool, typer.Option("--leaderboard", help="Compare the models on past forecasts.")] = False,
    since: Annotated[
        str | None, typer.Option(metavar="YYYY-MM", help="Score only forecasts made from then on.")
    ] = None,
    price: Annotated[bool, typer.Option("--price", help="Forecast the price path instead.")] = False,
    days: Annotated[int | None, typer.Option(metavar="N", help="Trading days in the path; 21 by default.")] = None,
    csv: Csv = False,
) -> None:
    """Forecast a company's next quarter or its price path, or compare the forecasting models."""
    if leaderboard == (ticker is not None) or (price and leaderboard):
        raise GbmError("give either a ticker, as in `gbm forecast AAPL [--price]`, or --leaderboard")
    if (days is not None and not price) or (since and not leaderboard):
        raise GbmError("--days goes with --price, and --since with --leaderboard")
    if flags.models or flags.start:
        raise GbmError(
            "--model and --start are the stock model's; use --set forecasts.models=... or forecasts.start=..."
        )
    try:
        since = since and months.parse(since)
    except ValueError as error:
        raise GbmError(f"--since: {error}") from None

    from gbm_pipeline.cli.output import say, show_blocks, write_csv
    from gbm_pipeline.common.tickers import canonical
    from gbm_pipeline.config.loading import changed
    from gbm_pipeline.report.tabs import forecasts as views
    from gbm_pipeline.results import forecasts
    from gbm_pipeline.results.limits import SYNTHETIC

    settings = flags.over_last_run("forecasts")
    if ticker is None:
        results = _build(settings, "forecast_leaderboard")
        rows = forecasts.leaderboard(results, since)
        blocks = views.standings(rows, since)
    elif price:
        watched, usual = canonical(ticker) in settings.forecasts.watchlist, settings.forecasts.price_days
        if one_off := not watched or days not in (None, usual):
            settings = changed(
                settings, {"forecasts": {"watchlist": [ticker], "price_days": usual if days is None else days}}
            )
        results = _build(settings, "price_forecasts", ticker, one_off)
        path = forecasts.price_path(results, ticker)
        rows, blocks = path.path, views.price_forecast(path)
    else:
        results = _build(settings, "forecast_leaderboard", ticker)
        company = forecasts.company_forecast(results, ticker)
        rows, blocks = company.forecasts, views.next_quarter(company)
    if results.synthetic:
        say(SYNTHETIC, "yellow", stderr=csv)
    if csv:
        dates = {name: rows[name].dt.date for name in rows.select_dtypes("datetime")}
        write_csv(list(rows), rows.assign(**dates).itertuples(index=False))
    else:
        show_blocks(blocks)


def _build(settings: Settings, asset: str, ticker: str | None = None, one_off: bool = False) -> Results:
    """Readers are pointed at the result only if that leaves the stock model's settings and results as they are."""
    from gbm_pipeline.assets.graph import open_catalog
    from gbm_pipeline.cli.progress import run_with_progress
    from gbm_pipeline.results import Results
    from gbm_pipeline.results.forecasts import NO_FILINGS, known_ticker
    from gbm_pipeline.store.snapshot import Snapshot

    catalog = open_catalog(settings)
    if asset != "price_forecasts" and not catalog.source.profile.has_sec_filings:
        raise GbmError(NO_FILINGS)
    last = settings.end or catalog.months[-1]
    if ticker is not None:  # A misspelling should not cost a whole backtest.
        known_ticker(Results(run_with_progress(settings, ("listings",), False, last).snapshot), ticker)
    active = Snapshot.find(settings.data_dir)
    # Once the stock model learns from the forecasts, their settings are its settings too.
    apart = {"data_dir", "live"} | (set() if "forecast" in settings.features.sets else {"forecasts"})
    same = active is None or active.settings.model_dump(exclude=apart) == settings.model_dump(exclude=apart)
    return Results(run_with_progress(settings, (asset,), same and not one_off, last).snapshot)


COMMANDS = [forecast]
