"""What is known of a source before any month is built."""

from dataclasses import dataclass, field

from gbm_pipeline.common.months import Month

Spell = tuple[str, str, str, str, str]
"""A permanent id, its name, a ticker that it has had, and its first and last day under it."""


@dataclass(frozen=True)
class Profile:
    first: Month
    last: Month
    """The last month whose final trading day has prices."""
    provides: list[str]
    """Which of volume, high and low, splits, traded closes, filings, sectors, membership and `macro:SERIES` it has."""
    synthetic: bool = False
    quotes: dict[str, tuple[str, float]] = field(default_factory=dict)
    """Each ticker's newest date and close. Used only to turn dollars into shares."""
    notes: list[str] = field(default_factory=list)
    """One line for each thing that had to be assumed, or left out, to read the files."""
    doubts: dict[str, str] = field(default_factory=dict)
    """For each ticker whose newest close must not size an order, the reason."""
    read_on: str | None = None
    """Set where the files hold prices or splits after that day, which were left out and count later."""
    recent_splits: dict[str, dict[str, float]] = field(default_factory=dict)
    """Each ticker's splits in the last months of its quotes, by day: an account must follow them at once."""
    renames: list[tuple[str, str, str]] = field(default_factory=list)
    """The aliases: ticker, former ticker, and the day of the change."""
    newest_tickers: dict[str, str] = field(default_factory=dict)
    """With permanent ids a security keeps its first ticker as its name. This has today's, where that differs."""
    spells: list[Spell] = field(default_factory=list)
    """Of renamed securities and reused tickers, since an account's entries bear their own day's ticker."""

    def ticker_of(self, name: str) -> str:
        """What a broker calls the security that the tables hold under `name`."""
        return self.newest_tickers.get(name, name)

    def name_of(self, ticker: str) -> str:
        """The reverse of `ticker_of`."""
        return next((name for name, newest in self.newest_tickers.items() if newest == ticker), ticker)

    @property
    def macro_series(self) -> list[str]:
        return [name.removeprefix("macro:") for name in self.provides if name.startswith("macro:")]

    @property
    def has_sec_filings(self) -> bool:
        """A fundamentals table provides `filings` too, but not the detail that company forecasts need."""
        return "filings" in self.provides and "fundamentals table" not in self.provides

    @property
    def knows_traded_closes(self) -> bool:
        return "splits" in self.provides or "traded closes" in self.provides
