"""Scores from a file: nothing here saw how they were made, and every judgement of them says so."""

import pandas as pd

from gbm_pipeline.config import Settings
from gbm_pipeline.models.catalogue import specs_behind
from gbm_pipeline.portfolio.leaks import alarms
from gbm_pipeline.portfolio.verdict import Fault

IMPLAUSIBLE_SCORE_IC = 0.2
"""About twice the best that any model has reached on a real market."""


def unaudited(settings: Settings, *models: str) -> str | None:
    """Words for a verdict, if any of the models' scores come from a file."""
    files = [spec.scores.name for spec in specs_behind(settings, models) if spec.scores]
    return f"the scores in {' and '.join(files)} cannot be audited for look-ahead" if files else None


def too_good(model: str, report: pd.DataFrame) -> list[Fault]:
    """From the model's rows of `portfolio_report`."""
    ics = report.assign(feature=model, known=report["scored_names"], missing=0.0, missing_gap=float("nan"))
    advice = "No honest model does that. Check that each score is dated at the close before the return it predicts."
    return [Fault(f"{model} seems to know the future", (how, advice)) for _, how in alarms(ics, IMPLAUSIBLE_SCORE_IC)]
