"""The limits that can give way, and what to relax when one has."""

DOLLARS, BETA, INVESTED = "dollar neutrality", "beta neutrality", "full investment"
RELAX = {
    INVESTED: "raise max_weight, max_active, max_position_volume or max_trade_volume, or lower costs.capital",
    DOLLARS: "raise max_trade_volume, or allow more shorts through no_short, min_short_price or min_short_volume",
    BETA: "raise max_weight or max_trade_volume, or allow more shorts",
    "max_sector": "raise it, or the limits on positions and trades that keep a sector from its weight",
    "max_active": "raise it, since max_weight, a volume limit or restricted keeps a name from its benchmark weight",
    "max_gross": "raise it or max_trade_volume",
    "risk_target": "raise it, or ease what bars a safer book: max_weight, max_trade_volume or restricted",
    "max_turnover": "raise it, since the other limits force more trading",
    "max_trade_volume": "raise it, since a limit on positions forces a larger trade",
    "min_position": "lower it, or raise max_weight or max_sector",
    "min_trade": "lower it, since the other limits force a smaller trade",
}


def advice(broken: str) -> str:
    """`broken` is `Forecast.limits_broken`."""
    return " ".join(f"{name} gave way: {RELAX[name]}." for name in broken.split(", "))
