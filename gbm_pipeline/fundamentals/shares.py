"""A share count that can be trusted, from witnesses that are each sometimes absent, stale or off by 1,000x."""

import math
from collections.abc import Sequence
from fractions import Fraction
from statistics import median_low

PLAUSIBLE = (1e5, 2e11)
AGREEMENT = math.log(20)


def is_share_split(ratio: float) -> bool:
    """Vendors list spin-offs as splits with odd ratios. Those move the price but not the count."""
    larger = max(ratio, 1 / ratio)
    if 1.02 < larger < 1.21:  # Stock dividends come in whole percent.
        return abs(larger - round(larger, 2)) < 1e-6 and round(100 * larger) in (103, 104, 105, 110, 115, 120)
    simple = Fraction(larger).limit_denominator(4)
    # A new share class is listed as 1.998 or 2.002. The same leeway around 4:3 would let spin-offs in.
    return _within(float(simple), larger, 0.0011 if simple.denominator == 1 else 0.0003)


def hides_a_reverse_split(ratio: float) -> bool:
    """A spin-off alone lowers the price. An odd ratio that raises it changed the count, by an unknown factor."""
    return ratio < 0.9 and not is_share_split(ratio)


def _within(count: float, other: float, tolerance: float) -> bool:
    return abs(count / other - 1) < tolerance


def is_too_low(count: float, witnesses: Sequence[float | None]) -> bool:
    """Every witness is above `count`, and most by a tenth, though not by a mistake in scale."""
    gaps = [math.log(other / count) for other in witnesses if other and other > 0 and count > 0]
    gaps = [gap for gap in gaps if abs(gap) < AGREEMENT]
    return bool(gaps) and min(gaps) > math.log(1.05) and median_low(gaps) > math.log(1.1)


def is_copied_from_last_year(cover: float | None, balances: Sequence[float], previous: float | None) -> bool:
    """The cover repeats the oldest of its filing's `balances`, while the newest and the filing before have moved on."""
    if not (cover and balances and previous):
        return False
    return (
        _within(cover, balances[0], 0.01)
        and _within(balances[-1], previous, 0.05)
        and not _within(cover, previous, 0.15)
    )


def trusted_count(reported: Sequence[float], implied: float | None, previous: float | None) -> float | None:
    """The best of one filing's `reported` counts (best first) that most witnesses bear out.

    The other witnesses are the count `implied` by earnings per share and the `previous` filing's, on today's basis.
    """
    candidates = [count for count in reported if PLAUSIBLE[0] <= count <= PLAUSIBLE[1]]
    checks = [count for count in (implied, previous) if count and PLAUSIBLE[0] <= count <= PLAUSIBLE[1]]

    def support(count: float) -> float:
        # Two counts in one filing often share a mistake in scale, so the independent checks weigh more.
        votes = [(other, 1.0) for other in candidates] + [(other, 1.25) for other in checks]
        return sum(weight for other, weight in votes if abs(math.log(count / other)) < AGREEMENT)

    if not candidates and implied and previous and _within(implied, previous, 0.05):
        # Earnings per share are rounded, and may be another class's: alone, they can only carry a known count forward.
        return implied
    best = max(candidates, key=support, default=None)
    if checks and (best is None or support(best) < max(map(support, checks))):
        expected = median_low(checks)
        rescaled = (count * scale for count in reported if count > 0 for scale in (1e-6, 1e-3, 1e3, 1e6))
        return next((count for count in rescaled if 2 / 3 < count / expected < 1.5), None)
    return best
