"""What each factor paid over a stretch of time, on the exposures known before it."""

import numpy as np

from gbm_pipeline.risk.estimate import regression
from gbm_pipeline.risk.model import RiskModel

LARGEST_RETURN = 1.0
"""A name's gain beyond this is its own, so that one squeeze or false price does not move every factor."""


def factor_returns(risk: RiskModel, returns: np.ndarray, is_eligible: np.ndarray) -> np.ndarray:
    """Stretches by factors, from `returns`, which is stretches by names. A name that lacks any takes no part."""
    takes_part = is_eligible & ~np.isnan(returns).any(0)
    if not takes_part.any():
        return np.zeros((len(returns), len(risk.factors)))
    solved = regression(risk.exposures[takes_part], risk.specific_vol[takes_part] ** -2.0)
    return np.minimum(returns[:, takes_part], LARGEST_RETURN) @ solved.T
