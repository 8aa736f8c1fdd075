"""The two sheets that the report prints as, put together from the blocks of its tabs."""

from collections.abc import Mapping
from dataclasses import replace

from gbm_pipeline.report.blocks import Block, Cards, Notice, Picks, Table

POSITIONS_SHOWN = 10


def sheets(tabs: Mapping[str, list[Block]]) -> list[list[Block]]:
    """The verdict and performance; then risk, attribution and the top positions."""

    def named(tab: str, *names: str) -> list[Block]:
        return [block for name in names for block in tabs[tab] if block.name == name]

    alarms = [block for block in tabs["monitors"] if isinstance(block, Notice) and block.tone == "bad"]
    verdict = named("overview", "nothing", "verdict", "limits", "headline", "net_growth")
    risk = named("risk", "nothing", "book", "risk_figures", "risk_variance", "risk_contributors")
    earned = named("risk", "earned", "return_by_factor", "return_by_name")
    notices = [block for block in tabs["picks"] if isinstance(block, Notice) and block.name != "limits"]
    positions = [table for block in tabs["picks"] if isinstance(block, Picks) for table in _largest(block)]
    # On paper blocks have other neighbours than on their tab.
    paired = [replace(block, wide=isinstance(block, Notice | Cards)) for block in risk + earned]
    return [
        [*verdict, *named("equity", "drawdown", "cost_sensitivity", "statistics"), *alarms],
        [*paired, *positions, *notices],
    ]


def _largest(picks: Picks) -> list[Table]:
    weight = picks.header.index("Weight")
    shown = [picks.header.index(name) for name in ("Ticker", "Name", "Weight", "Score") if name in picks.header]
    text_columns = [at for at, column in enumerate(shown) if column in picks.text_columns]
    tables = []
    for side, sign in (("long", 1), ("short", -1)):
        # Many names sit at the cap. The picks come highest score first, so this puts the most extreme ahead.
        held = [pick for pick in picks.rows[::sign] if sign * float(pick.values[weight]) > 0]
        if held := sorted(held, key=lambda pick: -round(abs(float(pick.values[weight])), 4)):
            rows = [[pick.cells[at] for at in shown] for pick in held[:POSITIONS_SHOWN]]
            reading = f"{picks.title}: {len(rows)} of {len(held):,}."
            tables.append(Table(f"Largest {side}s", reading, [picks.header[at] for at in shown], rows, text_columns))
    return [replace(table, wide=len(tables) == 1) for table in tables]
