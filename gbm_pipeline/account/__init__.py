"""A real account and the book on paper: what each held and earned, and why they differ from the backtest."""
