"""What is noted of a month's book as it is made."""

from dataclasses import asdict
from typing import Any

import numpy as np

from gbm_pipeline.config.portfolio import Portfolio
from gbm_pipeline.portfolio.books import Books
from gbm_pipeline.portfolio.gates import blind_gates
from gbm_pipeline.portfolio.market import Market


def book_notes(books: Books, market: Market, row: int, book: Portfolio) -> dict[str, Any]:
    """Its size, what was believed of it, and the gates that had no data."""
    weights = books.weights[row]
    found = {"gross_exposure": float(np.abs(weights[weights != 0]).sum()), **asdict(books.forecasts[row])}
    blind = blind_gates(market, row, book)
    return found | ({"gates_without_data": ", ".join(blind)} if blind else {})
