"""A broker's books in decimals, kept from the world's own prices and events. It shares no code with the product."""

from collections import Counter
from decimal import Decimal

import pandas as pd


def cents(amount):
    return Decimal(f"{amount:.2f}")


class Broker:
    def __init__(self, closes):
        self.closes = closes
        """As traded: days by tickers."""
        self.cash, self.shares, self.fills = Decimal(0), Counter(), []

    def close(self, ticker, day):
        return cents(self.closes[ticker][:day].dropna().iloc[-1])

    def fill(self, day, ticker, shares, price, fee):
        self.cash -= shares * price + fee
        self.shares[ticker] += shares
        self.fills.append({"date": day, "ticker": ticker, "shares": shares, "price": price, "fees": fee})

    def net_worth(self, day):
        return self.cash + sum(count * self.close(ticker, day) for ticker, count in self.shares.items() if count)

    def fills_in(self, month):
        rows = pd.DataFrame([fill for fill in self.fills if fill["date"].startswith(month)])
        closes = [self.close(ticker, day) for ticker, day in zip(rows["ticker"], rows["date"], strict=True)]
        return rows.assign(close=closes).astype({"price": float, "fees": float, "close": float})

    def statement(self, path):
        rows = [f"{ticker},{count}" for ticker, count in self.shares.items() if count]
        path.write_text("\n".join(["ticker,shares", *rows, f"cash,{self.cash}"]))
        return path
