"""Checks that stop a month from being stored. Ordinary dirt is set aside and counted instead."""

from collections.abc import Mapping
from typing import Any

from gbm_pipeline.config.data import Checks
from gbm_pipeline.errors import DataCheckError
from gbm_pipeline.months import Month

ADDITIVITY_TOLERANCE = 1e-5
# In a small universe one or two unlucky names are no sign of bad data.
FEWEST_CASES = 3
# Against last month alone, a source could lose just under the limit every month and never fail.
COVERAGE_MONTHS = 3
CHECKS = {
    "price_coverage": f"Enough of the names priced at the last {COVERAGE_MONTHS} month ends are priced at this one.",
    "possible_prices": "Few prices are zero, negative or infinite.",
    "moving_prices": "Most prices moved in the month's last five trading days.",
    "explained_jumps": "Few names have a split-sized jump that their volume does not bear out.",
    "fundamentals_coverage": "Enough of the listed companies that had fundamentals last month still have them.",
    "shap_additivity": "Each score equals its base value plus its SHAP values.",
    "reconciliation": "Annual figures equal the sum of their quarters, unless they were restated.",
}


def _at_most(check: str, month: Month, cases: int, total: int, limit: float, what: str, setting: str) -> None:
    if cases >= min(FEWEST_CASES, max(total, 1)) and cases > limit * total + 1e-9:
        raise DataCheckError(
            check,
            f"{month} failed the {check} check and was not stored: {cases:,} of {total:,} {what}; "
            f"mend the source, or change checks.{setting}",
        )


def check_prices(month: Month, counts: Mapping[str, Any], checks: Checks) -> None:
    expected, lost, names = counts["names_expected"], counts["names_lost"], counts["names"]
    bad, rows = counts["impossible_rows"], counts["impossible_rows"] + counts["price_rows"]
    _at_most("possible_prices", month, bad, rows, checks.max_bad_prices, "prices are impossible", "max_bad_prices")
    what = f"names priced at one of the last {COVERAGE_MONTHS} month ends have no price at this one"
    if not names:
        what += " (none has, so data.exchange may name the wrong calendar)"
    _at_most("price_coverage", month, lost, expected, 1 - checks.min_price_coverage, what, "min_price_coverage")
    what = "names did not move on any of the month's last five days"
    _at_most("moving_prices", month, counts["stale_names"], names, checks.max_stale_names, what, "max_stale_names")
    what = f"names have a split-sized jump that their volume does not bear out ({counts.get('jump_tickers')})"
    _at_most("explained_jumps", month, counts["jump_names"], names, checks.max_jump_names, what, "max_jump_names")


def check_fundamentals(month: Month, lost: int, before: int, checks: Checks) -> None:
    what = "listed companies with fundamentals last month have none now"
    limit = 1 - checks.min_fundamentals_kept
    _at_most("fundamentals_coverage", month, lost, before, limit, what, "min_fundamentals_kept")


def check_additivity(month: Month, model: str, error: float) -> None:
    if not error <= ADDITIVITY_TOLERANCE:
        raise DataCheckError(
            "shap_additivity", f"{month} was not stored: {model}'s SHAP values miss its scores by up to {error:.2g}"
        )
