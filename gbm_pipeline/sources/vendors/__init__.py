"""Prices, filings, macro series and positions, in the layouts that their vendors give them."""
