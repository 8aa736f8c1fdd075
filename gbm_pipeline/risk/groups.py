"""Names by sector, and factors by kind."""

import numpy as np
import pandas as pd

from gbm_pipeline.risk.model import MARKET, SECTOR_PREFIX, STYLES, RiskModel

NO_SECTOR, SPECIFIC = "Unclassified", "specific"
GROUPS = (MARKET, "sectors", "styles", "statistical", SPECIFIC)


def sectors_of(risk: RiskModel) -> np.ndarray:
    """Each name's sector, among those that have a factor."""
    sectors = [name.removeprefix(SECTOR_PREFIX) for name in risk.factors if name.startswith(SECTOR_PREFIX)]
    place = risk.sector_exposures @ np.arange(1, len(sectors) + 1)
    return np.array([NO_SECTOR, *sectors], object)[place.astype(int)]


def group_of(factor: str) -> str:
    if factor in (MARKET, SPECIFIC):
        return factor
    return "sectors" if factor.startswith(SECTOR_PREFIX) else "styles" if factor in STYLES else "statistical"


def by_group(amounts: pd.Series) -> pd.Series:
    """Amounts by factor, added up for each of `GROUPS`."""
    return amounts.groupby(group_of).sum().reindex(GROUPS, fill_value=0.0)
