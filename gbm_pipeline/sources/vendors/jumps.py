"""Large moves: which are false, and which may be unlisted splits. Every rule looks only backwards.

Usual volume is the median of the previous 21 days, and heavy trading is twice that in both shares and dollars.

- A move is false if the price triples on under half the usual volume, rises 20 times or falls 50 times on under triple
  the usual volume, or rises by about 100 or 1,000 times. So is a quiet step of over 4.5 times back from such a price.
  Its return is missing, and a later move that undoes it leaves no return behind.
- A move beyond 1.9 times either way, or 1.38 times in a calm stock, is unexplained without heavy trading. It is kept,
  named, and counted by the check on jumps.
- With heavy trading, a move by about a split's ratio is kept and named, but not counted, since most are real.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

LARGE = 1.38
"""A 3-for-2 split on a good day."""
SPLIT_SIZED = 1.9
BEYOND_BELIEF = 4.5
"""No market moves so far without heavy trading."""
NEAR_A_RATIO = 0.1
USUAL_VOLUME_DAYS = 21
HEAVY = 2
QUICK_UNDO_DAYS, UNDO_DAYS = 5, 63
TWO_DAYS_MOVE = 0.08
CALM_DAYS, CALM_MOVE = 10, 0.03
UNIT_MISTAKES = (100, 1000)
"""Pence for pounds, or a lost decimal mark."""


class Move(NamedTuple):
    row: int
    size: float
    is_quiet: bool = False
    """No more shares were traded than usual."""
    is_unexplained: bool = False
    is_false: bool = False


@dataclass
class Jumps:
    false: list[int] = field(default_factory=list)
    """The rows whose return is set aside."""
    unexplained: list[int] = field(default_factory=list)
    """The rows whose move is split-sized, or large for a calm name, and not borne out by the day's trading."""
    suspect: list[int] = field(default_factory=list)
    """Those, and the rows that move by a split's ratio on any volume, as many a real crash does too."""
    standing: list[Move] = field(default_factory=list)
    """The large moves that no later one has undone."""


def is_about(move: float, size: float, leeway: float = 0.25) -> bool:
    """`move` equals `size` to within a share of its logarithm."""
    return bool(abs(np.log(move / size)) < abs(np.log(size)) * leeway)


def clean_jumps(
    code: np.ndarray, growth: np.ndarray, volume: np.ndarray, share_splits: np.ndarray | None = None
) -> Jumps:
    """Mends `growth`, each row's price over its ticker's last, in place. Rows are by ticker `code`, then by day.

    What is set aside is given back to the move that undoes it, and the undoing of a kept move is kept, so that a level
    which comes back, in however many jumps, leaves no return behind.
    `share_splits` holds the split ratios that `volume` is not adjusted for.
    """
    found, pending = Jumps(), list[Move]()
    for row in np.flatnonzero((growth > LARGE) | (growth < 1 / LARGE)).tolist():
        # A move that trading bore out is history after a while: a reverse split often follows a crash.
        still = [m for m in pending if code[m.row] == code[row] and (m.is_unexplained or row - m.row <= UNDO_DAYS)]
        found.standing += [move for move in pending if move not in still]
        pending, size = still, float(growth[row])
        set_aside = [move for move in pending if move.is_false and row - move.row <= UNDO_DAYS]
        # After an unlisted reverse split, fewer shares are usual.
        first = max([row - USUAL_VOLUME_DAYS, 0, *(move.row for move in set_aside)])
        surge, is_traded = _surge(code, volume, share_splits, first, row)
        move = Move(row, size, not surge >= HEAVY, not _is_borne_out(size, surge))

        if undone := _undone_by(move, pending):
            growth[row] *= math.prod(earlier.size for earlier in undone if earlier.is_false)
            pending = [earlier for earlier in pending if earlier not in undone]
            if magnitude(rest := size * math.prod(earlier.size for earlier in undone)) > LARGE:
                pending.append(move._replace(size=rest, is_unexplained=False))
            continue

        withheld = math.prod(earlier.size for earlier in set_aside)
        is_step_back = magnitude(size) > BEYOND_BELIEF and magnitude(withheld * size) < magnitude(withheld)
        is_odd = magnitude(size) > SPLIT_SIZED or _was_calm(growth, code, row)
        if is_false := (is_step_back and move.is_quiet) or _is_false(size, surge, is_traded):
            found.false.append(row)
            growth[row] = np.nan
        if is_unexplained := is_false or (is_odd and move.is_unexplained):
            found.unexplained.append(row)
        if is_unexplained or _may_be_split(size, is_odd):
            found.suspect.append(row)
        pending.append(move._replace(is_unexplained=is_unexplained, is_false=is_false))
    found.standing = sorted(found.standing + pending)
    return found


def magnitude(size: float) -> float:
    return max(size, 1 / size)


def _may_be_split(size: float, is_odd: bool) -> bool:
    """The ratios of splits lie so close that any fall is near one. A rise must be near a whole number."""
    if size < 1:
        return is_odd or abs(math.log(2 * size)) < 2 * NEAR_A_RATIO
    return abs(math.log(size / max(round(size), 2))) < NEAR_A_RATIO


def _was_calm(growth: np.ndarray, code: np.ndarray, row: int) -> bool:
    before = slice(max(row - CALM_DAYS, 0), row)
    return np.nansum(np.abs(growth[before] - 1)[code[before] == code[row]]) < CALM_DAYS * CALM_MOVE


def _surge(
    code: np.ndarray, volume: np.ndarray, share_splits: np.ndarray | None, first: int, row: int
) -> tuple[float, bool]:
    """The day's volume over the usual, and whether the name trades often enough for a quiet day to mean anything."""
    since = 1 if share_splits is None else share_splits[row:first:-1].cumprod()[::-1]
    earlier = (volume[first:row] * since)[code[first:row] == code[row]]
    usual = earlier[earlier > 0]
    return volume[row] / np.median(usual) if len(usual) else np.nan, len(usual) >= 0.8 * len(earlier)


def _is_borne_out(size: float, surge: float) -> bool:
    """An unrecorded split leaves the dollars traded about as they were; a real crash multiplies them."""
    return surge * min(size, 1) >= HEAVY


def _is_false(size: float, surge: float, is_traded: bool) -> bool:
    """An unrecorded reverse split multiplies the price while the shares traded collapse."""
    if any(is_about(magnitude(size), unit, 0.04) for unit in UNIT_MISTAKES):
        return size > 1 or not surge >= 3
    return (size >= 3 and surge < 0.5 and is_traded) or ((size >= 20 or size <= 1 / 50) and surge < 3)


def _undone_by(move: Move, pending: list[Move]) -> list[Move]:
    """The earlier moves that `move` takes back: all since some day, or else a single one.

    It must be exact but for the market's move on those days, unless all of them came lately and in quiet trading.
    Otherwise a real crash after an unlisted reverse split would be lost.
    """
    roughly: list[Move] = []
    for moves in (*(pending[at:] for at in range(len(pending) - 1)), *([earlier] for earlier in reversed(pending))):
        days, level = move.row - moves[0].row, math.prod(earlier.size for earlier in moves)
        if days > UNDO_DAYS and (len(moves) > 1 or (move.size < 1 and not move.is_unexplained)):
            continue
        leeway = max(TWO_DAYS_MOVE, 0.06 * abs(math.log(level))) * (2 if days <= QUICK_UNDO_DAYS else 1)
        if abs(math.log(level * move.size)) < leeway:
            return moves
        is_quiet = move.is_quiet and all(earlier.is_quiet or earlier.is_unexplained for earlier in moves)
        if days <= UNDO_DAYS and is_quiet and is_about(1 / move.size, level, 0.4):
            roughly = roughly or moves
    return roughly
