"""What models learn: each row's coming return, in the form that the recipe asks for."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from gbm_pipeline.common import months
from gbm_pipeline.common.arrays import (
    centred_rank,
    group_mean,
    month_numbers,
    month_slices,
    monthly_matrices,
    positions,
)
from gbm_pipeline.factors.normalise import winsorise
from gbm_pipeline.models.catalogue import SIGNED_CORE
from gbm_pipeline.models.data import Features, TrainingSet
from gbm_pipeline.models.recipes import Recipe

VOLATILITIES = ("realized_vol", "idio_vol")
SIZES = ("dollar_volume", "size")
FEWEST_FOR_SIZE = 15
SMALLEST_SECTOR = 10
"""Smaller sectors are pooled: the mean of a few names is mostly their own returns."""
CLIPPED_AT = 5
"""In median absolute deviations, which one false price cannot widen. Of a normal curve it is 3.4 sigma."""


def panel_columns(names: Sequence[str]) -> list[str]:
    """What `training_set` needs of `normalised_panel`."""
    return list(dict.fromkeys(["month", "ticker", "sector", *names, *VOLATILITIES, *SIZES]))


def forward_returns(panel: pd.DataFrame, returns: pd.DataFrame, horizon: int) -> np.ndarray:
    """For each panel row, the return over the next `horizon` months; NaN where `returns` does not reach that far.

    A name that stops trading keeps what it had earned.
    """
    month, earned = month_numbers(panel["month"]), month_numbers(returns["month"])
    if len(month) == 0 or len(earned) == 0:
        return np.full(len(month), np.nan)
    first, last = min(month.min(), earned.min()), max(month.max(), earned.max()) + horizon
    tickers = pd.Index(panel["ticker"].unique().astype(str))
    span = months.from_number(first), months.from_number(last)
    matrices = monthly_matrices(returns.assign(listed=1.0), ["total_return", "listed"], *span, tickers)
    growth = np.where(np.isnan(matrices["listed"]), 1, 1 + matrices["total_return"])
    growth[earned.max() + 1 - first :] = np.nan
    column = positions(panel["ticker"], tickers)
    return np.prod([growth[month - first + ahead, column] for ahead in range(1, horizon + 1)], axis=0) - 1


def training_set(
    panel: pd.DataFrame, returns: pd.DataFrame, names: Sequence[str], recipe: Recipe, horizon: int
) -> TrainingSet:
    """From rows of `normalised_panel` and `monthly_returns`. A label uses nothing outside its own month's rows.

    It is the forward return, less its sector's mean, ranked or standardised, less its least-squares fit on volatility
    and size, plus the prior, each as the recipe says. Rows whose forward return is NaN are left out.
    """
    forward = forward_returns(panel, returns, horizon)
    labelled = ~np.isnan(forward)
    features, forward = Features.from_panel(panel, names), forward[labelled]
    month, sector = features.month[labelled], panel["sector"].factorize()[0][labelled] + 1
    volatility, size = (Features.from_panel(panel, controls).values[labelled] for controls in (VOLATILITIES, SIZES))
    values = features.values if labelled.all() else features.values[labelled]
    # Size is left out, since survivors' data flatters it.
    signs = np.array([SIGNED_CORE.get(name, 0) * (name not in SIZES) for name in names])
    label, percentile = np.empty((2, len(forward)), np.float32)
    for rows in month_slices(month).values():
        label[rows] = _labels(forward[rows], sector[rows], volatility[rows], size[rows], recipe)
        percentile[rows] = centred_rank(label[rows]) + 0.5
        # The prior comes after the percentile, by which searches and audits judge a fit.
        expected = (values[rows][:, signs != 0] * signs[signs != 0]).sum(1)
        label[rows] += recipe.prior_ic * label[rows].std() * _standardised(expected)
    return TrainingSet(features.names, values, month, label, percentile, horizon)


def _standardised(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / (values.std() or 1)


def _clipped(earned: np.ndarray) -> np.ndarray:
    middle = np.median(earned)
    limit = CLIPPED_AT * np.median(np.abs(earned - middle)) or np.inf
    return earned.clip(middle - limit, middle + limit)


def _labels(
    earned: np.ndarray, sector: np.ndarray, volatility: np.ndarray, size: np.ndarray, recipe: Recipe
) -> np.ndarray:
    if recipe.target == "clipped":
        earned = _clipped(earned)
    if recipe.sector_neutral:
        pooled = np.where(np.bincount(sector)[sector] >= SMALLEST_SECTOR, sector, 0)
        earned = earned - group_mean(winsorise(earned), pooled)
    if recipe.target == "rank":
        earned = centred_rank(earned)
    elif recipe.target == "standardised":
        earned = _standardised(winsorise(earned))
    elif recipe.target == "clipped":
        earned = _standardised(earned)
    if recipe.volatility_neutral:
        # Volatile stocks' returns are skewed, so they rank low without earning less. That is no use to a portfolio.
        centred = volatility - volatility.mean(0, dtype=float)
        earned = earned - recipe.volatility_neutral * centred @ np.linalg.lstsq(centred, earned)[0]
    if recipe.survivor_proof and len(earned) >= FEWEST_FOR_SIZE:
        # A cubic, since it is the very smallest survivors that did best.
        curves = np.hstack([(size - 0.5).astype(float) ** power for power in (1, 2, 3)])
        curves -= curves.mean(0)
        earned = earned - curves @ np.linalg.lstsq(curves, earned, rcond=1e-9)[0]
    return earned
