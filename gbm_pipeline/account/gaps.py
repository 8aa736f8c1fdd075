"""An account's return in one month, and the parts of it that trading for real cost."""

import numpy as np
import pandas as pd

from gbm_pipeline.account.ledger import AccountMonth
from gbm_pipeline.portfolio.ledger import BASIS_POINT

LEAST_CAPITAL = 0.01
"""Less is what rounding leaves after a withdrawal of everything."""


def day_weights(days: pd.DataFrame, opening_worth: float) -> pd.Series:
    """What one unit of money gained on each day adds to the month's time-weighted return.

    Money that comes in is there for the whole of its day, and so is money that goes out.
    """
    before = days["net_worth"].shift(fill_value=opening_worth)
    at_work, gain = before + days["flow"].clip(lower=0), _gains(days, opening_worth)
    # A gain on no capital has no return, and leaves the month without one.
    weights = (1 / at_work.where(at_work >= LEAST_CAPITAL)).mask((at_work < LEAST_CAPITAL) & (gain == 0), 0)
    return weights * (1 + gain * weights).cumprod(skipna=False).shift(fill_value=1)


def _gains(days: pd.DataFrame, opening_worth: float) -> pd.Series:
    return (days["net_worth"] - days["net_worth"].shift(fill_value=opening_worth) - days["flow"]).round(6)


def account_gaps(
    found: AccountMonth,
    opening_worth: float,
    income: pd.DataFrame,
    prices: pd.DataFrame,
    book_day: pd.Timestamp,
    book_gross: float,
    book_net: float,
) -> dict[str, float]:
    """`account_return`, and the `GAPS_TO_ACCOUNT`, which lead to it from `book_net`."""
    weights, fills = day_weights(found.days, opening_worth), found.fills
    earned = float((_gains(found.days, opening_worth) * weights).sum(skipna=False))

    def of_return(amounts: pd.Series, days: pd.Series) -> float:
        return float(np.sum(amounts.fillna(0).to_numpy() * weights[days].to_numpy()))

    gaps = {
        "gap_slippage": of_return(fills["shares"] * (fills["close"] - fills["price"]), fills["date"]),
        "gap_fees": of_return(-fills["fees"], fills["date"]),
        "gap_late_fills": of_return(_missed_by_waiting(fills, prices, book_day), fills["date"]),
        "gap_income": of_return(income["amount"], income["date"]),
    }
    # What is left is the return of its positions, had they been traded at the book's close for nothing.
    unfilled = earned - sum(gaps.values()) - book_gross
    return {"account_return": earned, "gap_modelled_costs": book_gross - book_net, **gaps, "gap_unfilled": unfilled}


def _missed_by_waiting(fills: pd.DataFrame, prices: pd.DataFrame, book_day: pd.Timestamp) -> pd.Series:
    """What each fill's shares would have cost at the book's close, less their cost at the close of its own day."""
    rows = prices[prices["ticker"].isin(fills["ticker"])]
    levels = rows.assign(level=(1 + rows["total_return"].fillna(0)).groupby(rows["ticker"]).cumprod())
    then = levels[levels["date"] >= book_day].groupby("ticker")["level"].first()
    own = fills.join(levels.set_index(["ticker", "date"])["level"], on=["ticker", "date"])["level"]
    return fills["shares"] * fills["close"] * (then.reindex(fills["ticker"]).to_numpy(float) / own - 1)


def trading_costs(fills: pd.DataFrame, impact_scale: pd.Series) -> dict[str, float]:
    """Of the fills on days with a close, in basis points of their value. Trading x costs `impact_scale` x ** 1.5."""
    fills = fills.dropna(subset="close")
    amounts = {
        "value": fills["shares"].abs() * fills["close"],
        "lost": fills["shares"] * (fills["price"] - fills["close"]),
    }
    orders = fills.assign(**amounts).groupby(["ticker", "date"])[["value", "lost", "fees"]].sum()
    if not (traded := float(orders["value"].sum())):
        return {"traded": 0.0, "orders": 0}
    impact = orders["value"] ** 1.5 * impact_scale.reindex(orders.index.get_level_values("ticker")).to_numpy()
    surprises = orders["lost"] - orders["value"] * orders["lost"].sum() / traded
    totals = {
        "slippage_bps": orders["lost"].sum(),
        "slippage_error_bps": np.sqrt((surprises**2).sum()),
        "fee_bps": orders["fees"].sum(),
        "impact_bps": impact.sum(),
    }
    return {"traded": traded, "orders": len(orders)} | {n: float(v / traded / BASIS_POINT) for n, v in totals.items()}
