"""The SEC's four-digit SIC codes, grouped to resemble the eleven GICS sectors."""

# Single codes and ranges. The narrowest one that holds a code decides.
SIC_CODES = {
    "Communication Services": "2700-2749 4800-4899 7310-7319 7370 7800-7899",
    "Consumer Discretionary": (
        "1520-1539 2200-2399 2500-2519 3011 3021 3100-3199 3630-3639 3651 3710-3716 3750-3751 3790-3799 3900-3999 "
        "4700 5010-5019 5200-5999 7000-7299 7500-7699 7900-7999 8200-8299"
    ),
    "Consumer Staples": "100-799 900-999 2000-2199 2840-2844 5140-5159 5180-5182 5331 5399 5400-5499 5912",
    "Energy": "1200-1399 2900-2999 3533 4610-4619 4922 5171-5172 6792",
    "Financials": "6000-6499 6700-6799 7320-7329",
    "Health Care": "2830-2839 3826 3840-3859 5047 5122 6324 8000-8099 8731",
    "Industrials": "1500-1799 2520-2599 2750-2799 3400-3899 4000-4799 4950-4959 5000-5199 7300-7399 8100-8999",
    "Information Technology": "3570-3579 3660-3679 3823 3825 3827 5045 5065 7371-7379",
    "Materials": "800-899 1000-1099 1400-1499 2400-2499 2600-2699 2800-2899 3000-3099 3200-3399 3410-3412 6795",
    "Real Estate": "6500-6599 6798",
    "Utilities": "4900-4999",
}


def sector_of(sic: str | None) -> str:
    """Empty where the code is absent or unassigned."""
    code = int(sic) if sic and sic.isdecimal() else 0
    holding = [
        (int(bounds[-1]) - int(bounds[0]), sector)
        for sector, ranges in SIC_CODES.items()
        for bounds in (text.split("-") for text in ranges.split())
        if int(bounds[0]) <= code <= int(bounds[-1])
    ]
    return min(holding)[1] if holding else ""
