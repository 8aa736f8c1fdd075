"""Split-sized moves: which are false, and which nothing explains. Every rule looks only backwards."""

from dataclasses import dataclass, field

import numpy as np

SPLIT_SIZED = 1.9
USUAL_VOLUME_DAYS = 21
QUICK_UNDO_DAYS = 5
UNDO_DAYS = 63
COMMON_SPLITS = (1.5, 2, 3, 4, 5, 10)
NEAR_A_SPLIT = 0.04
CALM_DAYS, CALM_MOVE = 10, 0.03
UNIT_MISTAKES = (100, 1000)
"""Pence for pounds, or a lost decimal mark."""


@dataclass
class Jumps:
    """Rows, in order."""

    false: list[int] = field(default_factory=list)
    """Set aside: their return is missing."""
    unexplained: list[int] = field(default_factory=list)
    """Not borne out by the day's trading, whether kept or not."""
    standing: list[int] = field(default_factory=list)
    """The unexplained ones that no later jump has undone."""
    undoing: list[int] = field(default_factory=list)


def is_about(move: float, size: float, leeway: float = 0.25) -> bool:
    """`move` equals `size` to within a share of its logarithm."""
    return bool(abs(np.log(move / size)) < abs(np.log(size)) * leeway)


def clean_jumps(
    code: np.ndarray, growth: np.ndarray, volume: np.ndarray, share_splits: np.ndarray | None = None
) -> Jumps:
    """Mends `growth`, each row's price over its ticker's last, in place. Rows are by ticker `code`, then by day.

    Size alone never condemns a move: a real one brings heavy trading. What is set aside is given back to the move that
    undoes it, and the undoing of a kept move is kept, so that a level which comes back leaves no return behind.
    `share_splits` holds the split ratios that `volume` is not adjusted for.
    """
    found = Jumps()
    is_large = (growth > SPLIT_SIZED) | (growth < 1 / SPLIT_SIZED) | (np.abs(1.5 * growth - 1) < NEAR_A_SPLIT)
    pending: list[tuple[int, float, bool]] = []  # Each standing jump's row and size, and whether it was set aside.
    for row in np.flatnonzero(is_large).tolist():
        move, (surge, is_traded) = float(growth[row]), _surge(code, volume, share_splits, row)
        if 1 / SPLIT_SIZED <= move < 1 and not _stands_out(growth, code, row):
            continue
        pending = [jump for jump in pending if code[jump[0]] == code[row]]
        is_borne_out = _is_borne_out(move, surge)
        undone = next((j for j in reversed(pending) if _undoes(move, j[1], row - j[0], is_borne_out)), None)
        if undone:
            pending.remove(undone)
            found.standing.remove(undone[0])
            found.undoing.append(row)
            growth[row] *= undone[1] if undone[2] else 1
            continue
        if is_false := _is_false(move, surge, is_traded):
            found.false.append(row)
            growth[row] = np.nan
        if is_false or not is_borne_out:
            found.unexplained.append(row)
            found.standing.append(row)
            pending.append((row, move, is_false))
    return found


def _stands_out(growth: np.ndarray, code: np.ndarray, row: int) -> bool:
    """A fall by a third is a 3-for-2 split only in a name that has been calm."""
    before = slice(max(row - CALM_DAYS, 0), row)
    return np.nansum(np.abs(growth[before] - 1)[code[before] == code[row]]) < CALM_DAYS * CALM_MOVE


def _surge(code: np.ndarray, volume: np.ndarray, share_splits: np.ndarray | None, row: int) -> tuple[float, bool]:
    """The day's volume over the usual, and whether the name trades often enough for a quiet day to mean anything."""
    before = slice(max(row - USUAL_VOLUME_DAYS, 0), row)
    since = 1 if share_splits is None else share_splits[row : before.start : -1].cumprod()[::-1]
    earlier = (volume[before] * since)[code[before] == code[row]]
    usual = earlier[earlier > 0]
    return volume[row] / np.median(usual) if len(usual) else np.nan, len(usual) >= 0.8 * len(earlier)


def _is_borne_out(move: float, surge: float) -> bool:
    """An unrecorded split leaves the dollars traded about as they were; a real crash multiplies them."""
    looks_like_a_split = any(abs(move * ratio - 1) < NEAR_A_SPLIT for ratio in COMMON_SPLITS)
    return surge * min(move, 1) >= (3 if looks_like_a_split and move < 1 / SPLIT_SIZED else 2)


def _is_false(move: float, surge: float, is_traded: bool) -> bool:
    """An unrecorded reverse split multiplies the price while the shares traded collapse."""
    is_other_unit = any(is_about(max(move, 1 / move), size, 0.04) for size in UNIT_MISTAKES)
    is_enormous = move >= 20 or move <= 1 / 50
    return (
        (move >= 3 and surge < 0.5 and is_traded) or (is_enormous and surge < 3) or (is_other_unit and not surge >= 3)
    )


def _undoes(move: float, earlier: float, days: int, is_borne_out: bool) -> bool:
    """The longer ago the earlier jump, the more exactly this one must take it back."""
    if days <= UNDO_DAYS and not is_borne_out:
        return is_about(move, 1 / earlier, 0.5) or is_about(1 / earlier, move, 0.5)
    if days <= QUICK_UNDO_DAYS:
        return is_about(move, 1 / earlier)
    return is_about(move, 1 / earlier, 0.1) and (move > 1 or not is_borne_out)
