"""Small things that every layer shares: months, trading days, arrays, tickers and code versions."""
