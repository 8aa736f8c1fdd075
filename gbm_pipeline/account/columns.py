"""The numbers of `track_record`. The backtest's return and the gaps add up to the account's."""

GAPS_TO_PAPER = {
    "gap_revisions": "The book as first published less today's backtest, from settings or data that have changed.",
    "gap_delay": "Trading that book only once it was on record, not at the first close; at first, from cash.",
}
GAPS_TO_ACCOUNT = {
    "gap_modelled_costs": "The spread, impact and borrow that the book is charged, and the account is not.",
    "gap_slippage": "Fills against the close of their own day.",
    "gap_fees": "The fees on those fills.",
    "gap_late_fills": "Fills on another day than the book's.",
    "gap_income": "Interest and charges, as recorded with --income.",
    "gap_unfilled": "Holding other positions than the book: orders not filled, whole shares, and trades of your own.",
}
TRACK_COLUMNS = {
    "backtest_return": "The headline model's net return, as today's data and settings give it.",
    "paper_return": "What the published books earned, traded once on record and charged the modelled costs.",
    "paper_gross_return": "Before those costs.",
    "paper_net_exposure": "Longs less shorts.",
    "paper_gross_exposure": "Longs plus shorts.",
    "nav": "The account's net worth at the month's end.",
    "net_deposits": "Money and shares that came in during the month, less what went out.",
    "account_return": "Time-weighted, so that deposits and withdrawals earn nothing.",
    **GAPS_TO_PAPER,
    **GAPS_TO_ACCOUNT,
    "traded": "The value of the month's fills, at their days' closes.",
    "slippage_bps": "Fills against that day's close, weighted by value; positive when worse.",
    "slippage_error_bps": "Its standard error.",
    "fee_bps": "Fees over the value traded.",
    "impact_bps": "The impact that [costs] expects of the same orders.",
}
