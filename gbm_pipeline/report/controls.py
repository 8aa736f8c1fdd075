"""What the report's controls work on in the browser: each book's monthly rows, which stop before a hidden hold-out."""

from typing import Any

import numpy as np
import pandas as pd

from gbm_pipeline.common.money import currency_sign
from gbm_pipeline.errors import NotFoundError
from gbm_pipeline.portfolio import statistics
from gbm_pipeline.portfolio.summary import FEWEST_REGRESSION_MONTHS
from gbm_pipeline.report import plots
from gbm_pipeline.report.tabs import equity, overview
from gbm_pipeline.results import Results

FOLLOWING_TABS = ("overview", "equity")
COLUMNS = [
    *("net_return", "gross_return", "long_return", "short_return", "plain_net_return", "plain_gross_return"),
    *("universe_return", "benchmark_return", "risk_free", "rank_ic", "turnover", "plain_turnover"),
    *("impact_cost", "borrow_cost", "net_exposure", "gross_exposure", "stopped_names"),
]


def control_data(results: Results) -> dict[str, Any] | None:
    """None while there is no return to show."""
    try:
        models = {name: _model(results, name) for name in dict.fromkeys([results.model(), *results.judged_models])}
    except NotFoundError:
        return None
    months = sorted({month for model in models.values() for month in model["rows"]["month"]})
    costs, generator = results.settings.costs, np.random.default_rng(statistics.SEED).bit_generator.state["state"]
    return {
        "tabs": FOLLOWING_TABS,
        "choice": {"model": results.model(), "first": months[0], "last": months[-1], "cost": costs.spread_bps},
        "months": months,
        "models": models,
        "baselines": [
            {"name": name, "colour": colour, "rows": _rows(rows)}
            for (name, rows), colour in zip(results.baselines().items(), overview.BASELINE_COLOURS, strict=False)
        ],
        "is_optimised": results.settings.portfolio.method == "optimised",
        "capital": costs.capital,
        "currency_sign": currency_sign(results.settings.data.money),
        "spreads_bps": equity.SPREADS_BPS,
        "growth_axes": [{"from": least, "axis": axis} for least, axis in plots.growth_axes().items()],
        "few_months": plots.FEW_MONTHS,
        "fewest_regression_months": FEWEST_REGRESSION_MONTHS,
        # As text, since JavaScript's numbers cannot hold 128 bits.
        "bootstrap": {"resamples": statistics.RESAMPLES, "generator": {k: str(v) for k, v in generator.items()}},
    }


def _model(results: Results, model: str) -> dict[str, Any]:
    return {
        "rows": _rows(results.monthly(model)),
        "verdict": overview.verdict_notice(results, model),
        "luck": overview.luck(results, model),
    }


def _rows(report: pd.DataFrame) -> dict[str, list[Any]]:
    numbers = report.reindex(columns=COLUMNS).to_numpy(float).T.tolist()
    return {"month": [day[:7] for day in plots.days(report["month"])], **dict(zip(COLUMNS, numbers, strict=True))}
