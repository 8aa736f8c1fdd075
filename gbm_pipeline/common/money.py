"""Currencies, and the one way that an amount of money is written."""

import math

SIGNS = {"USD": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "INR": "₹", "KRW": "₩", "CAD": "C$", "AUD": "A$", "HKD": "HK$"}
HUNDREDTHS = {"GBX": "GBP", "ZAC": "ZAR", "ILA": "ILS"}
"""Pence, cents and agorot, in which London, Johannesburg and Tel Aviv quote, and the currency of each."""
EXCHANGES = {
    "EUR": "XAMS XBRU XDUB XDUS XEEE XETR XFRA XHAM XHEL XLIS XLIT XLJU XLUX XMAD XMIL XPAR XRIS XSTU XTAL XWBO ASEX "
    "XBRA XCYS XZAG",
    "ARS": "XBUE",
    "AUD": "XASX",
    "BRL": "BVMF",
    "CAD": "XTSE",
    "CHF": "XSWX",
    "CLP": "XSGO",
    "CNY": "XSHG",
    "COP": "XBOG",
    "CZK": "XPRA",
    "DKK": "XCSE",
    "GBP": "XLON",
    "HKD": "XHKG",
    "HUF": "XBUD",
    "IDR": "XIDX",
    "ILS": "XTAE",
    "INR": "XBOM",
    "ISK": "XICE",
    "JPY": "XTKS",
    "KRW": "XKRX",
    "KZT": "AIXK",
    "MXN": "XMEX",
    "MYR": "XKLS",
    "NOK": "XOSL",
    "NZD": "XNZE",
    "PEN": "XLIM",
    "PHP": "XPHS",
    "PKR": "XKAR",
    "PLN": "XWAR",
    "RON": "XBSE",
    "RSD": "XBEL",
    "RUB": "XMOS",
    "SAR": "XSAU",
    "SEK": "XSTO",
    "SGD": "XSES",
    "THB": "XBKK",
    "TRY": "XIST",
    "TWD": "XTAI",
    "ZAR": "XJSE",
}


def currency_of(exchange: str) -> str:
    return next((code for code, exchanges in EXCHANGES.items() if exchange.upper() in exchanges.split()), "USD")


def currency_sign(currency: str) -> str:
    """What stands before an amount: `$`, `₹`, or a code and a space."""
    return SIGNS.get(currency, f"{currency} ")


def money(amount: float, currency: str, decimals: int = 0, short: bool = False) -> str:
    """`-₹1,250,000`, or if `short`, `-₹1.25M`. `currency` is `settings.data.money`."""
    if not math.isfinite(amount):
        return "-"
    digits = f"{abs(amount):,.{decimals}f}"
    for size, unit in ((1e6, "M"), (1e9, "B"), (1e12, "T")):
        if short and abs(amount) >= size:
            digits = f"{abs(amount) / size:,.2f}{unit}"
    return f"{'-' * (round(amount, decimals) < 0)}{currency_sign(currency)}{digits}"
