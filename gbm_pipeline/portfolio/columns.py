"""The columns of `portfolio_report`, by where they come from."""

DECILES = 10
DECAY_MONTHS = (1, 3, 6, 12)

IC_COLUMNS = ("rank_ic", "neutral_ic", "scored_names", "universe_return", "risk_free")
BOOK_COLUMNS = (
    "gross_return",
    "net_return",
    "turnover",
    "long_return",
    "short_return",
    "spread_cost",
    "impact_cost",
    "borrow_cost",
    "net_exposure",
    "gross_exposure",
    "held_names",
    "stopped_names",
    "unpriced_names",
)
PLAIN_COLUMNS = ("plain_gross_return", "plain_net_return", "plain_turnover")
SIGNAL_COLUMNS = (
    *(f"decile_{decile}" for decile in range(1, DECILES + 1)),
    "decile_spread",
    "quintile_spread",
    *(f"ic_lag_{lag}" for lag in DECAY_MONTHS),
)
