"""Returns by tenth of the score, before costs."""

from gbm_pipeline.portfolio import statistics
from gbm_pipeline.portfolio.columns import DECILES
from gbm_pipeline.portfolio.statistics import estimate
from gbm_pipeline.report import plots
from gbm_pipeline.report.blocks import Block, Chart, Table, number, with_interval
from gbm_pipeline.results import Results
from gbm_pipeline.results.profiles import decile_excess

SPREADS = {"Decile spread": "decile_spread", "Quintile spread": "quintile_spread"}
LOWEST_TO_HIGHEST = (
    *("#a84400", "#d55e00", "#e8894a", "#efb189", "#dccdc2"),
    *("#c3cfd8", "#94c3e0", "#56a3d3", "#0072b2", "#08406b"),
)


def deciles(results: Results, model: str) -> list[Block]:
    monthly = results.monthly(model)
    excess, report = decile_excess(monthly), monthly.set_index("month")
    means = {decile: estimate(excess[decile].to_numpy(), statistics.yearly_mean) for decile in excess}
    paths = [
        plots.line(f"decile {decile}", plots.growth_of(excess[decile]), colour, 2.5 if decile in (1, DECILES) else 1.2)
        for decile, colour in zip(excess, LOWEST_TO_HIGHEST, strict=True)
        if excess[decile].count()
    ]
    spreads = {name: estimate(report[column].to_numpy(), statistics.yearly_mean) for name, column in SPREADS.items()}
    levels = {decile: estimate(report[f"decile_{decile}"].to_numpy(), statistics.yearly_mean) for decile in excess}
    rows = {**spreads, **{f"Decile {decile}": levels[decile] for decile in reversed(levels)}}
    spread = report["decile_spread"]
    return [
        Chart(
            "decile_returns",
            "Return by decile, over the universe",
            "A useful score climbs from left to right; whiskers are 95% intervals.",
            plots.estimate_bars(
                means, "Decile (10 has the highest scores)", plots.axis("Excess return a year", "+.1%")
            ),
        ),
        Chart(
            "decile_growth",
            "Each decile against the universe",
            "Lines that fan out and stay in order mean the ranking held through time.",
            plots.growth(paths, "Relative growth of 1", height=360),
        ),
        Chart(
            "decile_spread",
            "Top less bottom decile, month by month",
            "A line that stays above zero means the spread did not come from a few lucky months.",
            plots.over_time(
                [
                    plots.columns("month", spread, plots.PALE),
                    plots.line("12-month mean", spread.rolling(12).mean(), plots.BLUE),
                ],
                plots.axis("Return a month", "+.1%"),
                height=400,
            ),
        ),
        Table(
            "Spreads and deciles",
            "A spread is top less bottom. Equal weights, month end to month end, before costs.",
            ["Names", "Return a year (95% interval)", "t"],
            [[name, with_interval(mean, "+.1%"), number(mean.t, ".1f")] for name, mean in rows.items()],
        ),
    ]
