"""Currencies, and the one way that an amount of money is written."""

import math

SIGNS = {"USD": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "INR": "₹", "KRW": "₩", "CAD": "C$", "AUD": "A$", "HKD": "HK$"}
HUNDREDTHS = {"GBX": "GBP", "ZAC": "ZAR", "ILA": "ILS"}
"""Pence, cents and agorot, in which London, Johannesburg and Tel Aviv quote, and the currency of each."""
EURO_EXCHANGES = (
    "XAMS XBRU XDUB XDUS XEEE XETR XEUR XFRA XHAM XHEL XLIS XLIT XLJU XLUX XMAD XMIL XPAR XRIS XSTU XTAL"
    " XWBO ASEX XBRA XCYS XZAG FWB LUXSE"
)
CURRENCIES = {
    "EUR": (1, EURO_EXCHANGES),
    "AED": (4, "XDFM"),
    "ARS": (1000, "XBUE"),
    "AUD": (1, "XASX ASX"),
    "BRL": (5, "BVMF BMF"),
    "CAD": (1, "XTSE XTSX TSX"),
    "CHF": (1, "XSWX SIX"),
    "CLP": (900, "XSGO"),
    "CNY": (7, "XSHG SSE"),
    "COP": (4000, "XBOG"),
    "CZK": (20, "XPRA"),
    "DKK": (7, "XCSE"),
    "GBP": (1, "XLON LSE"),
    "HKD": (8, "XHKG HKEX"),
    "HUF": (300, "XBUD"),
    "IDR": (15000, "XIDX JKT"),
    "ILS": (4, "XTAE TASE"),
    "INR": (80, "XBOM BSE"),
    "ISK": (100, "XICE"),
    "JPY": (100, "XTKS JPX"),
    "KRW": (1000, "XKRX"),
    "KZT": (500, "AIXK"),
    "MXN": (20, "XMEX"),
    "MYR": (4, "XKLS"),
    "NOK": (10, "XOSL OSE"),
    "NZD": (1, "XNZE"),
    "PEN": (4, "XLIM"),
    "PHP": (50, "XPHS"),
    "PKR": (200, "XKAR"),
    "PLN": (4, "XWAR"),
    "RON": (5, "XBSE BVB"),
    "RSD": (100, "XBEL"),
    "RUB": (80, "XMOS"),
    "SAR": (4, "XSAU"),
    "SEK": (10, "XSTO"),
    "SGD": (1, "XSES"),
    "THB": (30, "XBKK"),
    "TRY": (30, "XIST"),
    "TWD": (30, "XTAI"),
    "ZAR": (15, "XJSE"),
}
"""Very roughly how many make a dollar, which only sizes defaults, and the exchanges that trade in each."""


def currency_of(exchange: str) -> str:
    return next((code for code, (_, names) in CURRENCIES.items() if exchange.upper() in names.split()), "USD")


def hundredths_of(currency: str) -> str | None:
    """`GBX` for `GBP`. None where exchanges quote whole units."""
    return next((code for code, whole in HUNDREDTHS.items() if whole == currency), None)


def per_dollar(currency: str) -> int:
    return CURRENCIES.get(currency, (1, ""))[0]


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
    return f"{'-' if round(amount, decimals) < 0 else ''}{currency_sign(currency)}{digits}"
