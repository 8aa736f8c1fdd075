"""The columns of `portfolio_report` with their meanings, by where they come from. Amounts are shares of capital."""

DECILES = 10
DECAY_MONTHS = (1, 3, 6, 12)

IC_COLUMNS = {
    "rank_ic": "The rank correlation of last month's scores with this month's returns.",
    "neutral_ic": "The same, once volatility is taken out of the scores.",
    "scored_names": "Names with both a score and a return.",
    "universe_return": "Their mean return.",
    "risk_free": "What cash earned, at the rate known as the month began.",
}
BOOK_COLUMNS = {
    "gross_return": "The book's return before costs.",
    "net_return": "The same after spread, impact and borrow.",
    "turnover": "Bought plus sold.",
    "long_return": "What the long positions added to the gross return.",
    "short_return": "What the short positions added.",
    "spread_cost": "The flat cost of the trades.",
    "impact_cost": "Their cost for size.",
    "borrow_cost": "The fee on the shorts.",
    "net_exposure": "Longs less shorts, in the target.",
    "gross_exposure": "Longs plus shorts, in the target.",
    "held_names": "Names in the target.",
    "stopped_names": "Positions that were written off.",
    "unpriced_names": "Names that could not be traded, having no price.",
}
RISK_COLUMNS = {
    "predicted_vol": "The yearly volatility forecast for this month's book; its tracking error if it is long-only.",
    "benchmark_return": "What the benchmark earned, if the book is long-only and follows one.",
}
PLAIN_COLUMNS = {
    f"plain_{name}": f"The {name.replace('_', ' ')} of the plain decile book."
    for name in ("gross_return", "net_return", "turnover")
}
SIGNAL_COLUMNS = {
    **{
        f"decile_{n}": f"The mean return of decile {n}, where {DECILES} has the best scores."
        for n in range(1, DECILES + 1)
    },
    "decile_spread": "The top decile's return less the bottom's.",
    "quintile_spread": "The top quintile's return less the bottom's.",
    **{f"ic_lag_{lag}": f"The rank IC of the scores made {lag} months before." for lag in DECAY_MONTHS},
}
