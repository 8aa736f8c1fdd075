"""What `gbm record` does with each of its flags."""

import math
from dataclasses import fields
from datetime import date
from pathlib import Path

import typer

from gbm_pipeline.cli.options import Flags
from gbm_pipeline.cli.output import number, say, show_table, write_csv
from gbm_pipeline.common import months
from gbm_pipeline.common.money import money
from gbm_pipeline.engine import recording
from gbm_pipeline.errors import GbmError, NotFoundError, some
from gbm_pipeline.results import Results
from gbm_pipeline.results.account import account_on, differences
from gbm_pipeline.sources.vendors.fills import LARGEST, read_fills
from gbm_pipeline.sources.vendors.holdings import Holdings, read_holdings
from gbm_pipeline.store import journal
from gbm_pipeline.store.journal import Entry, Row
from gbm_pipeline.store.snapshot import Snapshot

EARLIEST = date(1970, 1, 1)


class Bookkeeper:
    def __init__(self, flags: Flags, day: date | None, again: bool) -> None:
        self.root, self.day, self.again = flags.store_root(), day or months.today(), again
        self.snapshot = Snapshot.read(self.root)
        settings = flags.over_last_run("data") if self.snapshot else flags.settings()
        self.data = settings.data
        self.market = recording.market_of(settings) if self.snapshot else ""
        source = self.snapshot.source if self.snapshot else None
        self.listed = {source.ticker_of(name): close for name, (_, close) in source.quotes.items()} if source else {}

    def record_amount(self, kind: str, amount: float) -> None:
        if not (math.isfinite(amount) and 0 < abs(amount) <= LARGEST):
            raise GbmError(f"the amount must be a number other than zero, up to {LARGEST:g}, not {amount:g}")
        if not self._record([Row(str(self.day), kind, amount=amount)]):
            raise GbmError(f"that amount is already on record for {self.day}; if there were two, add --again")

    def record_fills(self, path: Path) -> None:
        if (fills := read_fills(path, self.data, self.listed)).rows.empty:
            say(f"{path.name} holds no fill, so nothing was added.", "yellow")
            return
        rows = fills.rows.assign(date=fills.rows["date"].dt.strftime("%Y-%m-%d"), kind="fill")
        self._record_file([Row(**row) for row in rows.to_dict("records")], path, fills.notes)

    def record_opening(self, path: Path) -> None:
        held = self._statement(path)
        if self.listed and (unpriced := self._strangers(list(held.shares.index))):
            raise GbmError(f"the source has no price for {some(unpriced)}; record those as a deposit and fills instead")
        rows = [Row(str(self.day), "opening", str(ticker), float(shares)) for ticker, shares in held.shares.items()]
        rows += [Row(str(self.day), "deposit", amount=float(held.cash))] if held.cash else []
        if not rows:
            raise GbmError(f"{path} holds no position and no cash")
        notes = [f"{path.name} has no cash row; record the cash with --cash."] * (held.cash is None)
        self._record_file(rows, path, [*held.notes, *notes])

    def reconcile(self, path: Path) -> None:
        statement, results = self._statement(path), self._results()
        standing = account_on(results, self.day)
        for note in (*statement.notes, *(standing.notes if standing else ())):
            say(note, "yellow", stderr=True)
        if standing is None:
            say(
                f"Nothing is on record up to {self.day}; --opening starts the account from a statement.", "yellow", True
            )
        if statement.cash is None:
            say(f"{path.name} has no cash row, so only the positions are compared.", "yellow", stderr=True)
        for line in (found := differences(results, standing, statement, self.day)):
            say(line)
        if found:
            say("Record any missing fills with --fills, and interest or charges with --income.")
            raise typer.Exit(1)
        say(f"The statement agrees with the account on {self.day}.", "green")

    def reverse(self, number: int) -> None:
        say(f"Entry {recording.reverse(self.root, number).number} takes back entry {number}.")

    def show(self) -> None:
        if not (entries := journal.read_entries(self.root)):
            raise NotFoundError(f"{self.root} holds no account; begin with `gbm record --cash AMOUNT --date DAY`")
        remarks = self._remarks(entries)
        rows = [[e.number, e.recorded_at[:10], self._words(e), remarks.get(e.number, "")] for e in entries]
        show_table(["Entry", "Recorded", "What", ""], rows, left=(1, 2, 3))
        if not self.snapshot or not (standing := account_on(self._results(), self.day)):
            return
        account, ticker_of = standing.account, self.snapshot.source.ticker_of
        positions = [
            [ticker_of(name), number(shares, ",.10g"), number(price, ",.2f"), number(shares * price, ",.2f")]
            for (name, shares), price in zip(account.shares.items(), account.prices[account.shares.index], strict=True)
        ]
        if positions:
            show_table(["Ticker", "Shares", "Price", "Value"], positions)
        for note in standing.notes:
            say(note, "yellow")
        cash, worth = self._money(account.cash), self._money(account.net_worth)
        say(f"On {self.day}, at the latest closes: cash {cash}, net worth {worth}.")

    def export(self) -> None:
        entries = journal.read_entries(self.root)
        remarks = self._remarks(entries)
        write_csv(
            ["entry", "recorded_at", "origin", *(field.name for field in fields(Row)), "not_counted"],
            (
                [entry.number, entry.recorded_at, entry.origin, *vars(row).values(), remarks.get(entry.number, "")]
                for entry in entries
                for row in entry.rows
            ),
        )

    def _record_file(self, rows: list[Row], path: Path, notes: list[str]) -> None:
        if not self._record(rows, path.name):
            say(f"Every row of {path.name} is on record already, so nothing was added.")
        if self.listed and (strangers := self._strangers([row.ticker for row in rows if row.ticker])):
            notes = [*notes, f"Not in the source, so valued at their last fill; check them: {some(strangers)}."]
        for note in notes:
            say(note, "yellow", stderr=True)

    def _record(self, rows: list[Row], origin: str = "") -> bool:
        # It is already tomorrow east of New York.
        latest = str(date.fromordinal(months.today().toordinal() + 1))
        if odd := [row.date for row in rows if not str(EARLIEST) <= row.date <= latest]:
            raise GbmError(f"{odd[0]} is in the future or too long ago; check the date, and the order of day and month")
        entry, known = recording.record(self.root, self.market, rows, origin, self.again)
        if entry:
            say(
                f"Entry {entry.number}: {self._words(entry)}."
                + f" On record already, and left out: {known:,}." * bool(known)
            )
            if self.market == "demo":
                say("The last run was of the demo, so this will not count for real data.", "yellow", stderr=True)
        return entry is not None

    def _words(self, entry: Entry) -> str:
        if entry.reverses:
            return f"takes back entry {entry.reverses}"
        first, days = entry.rows[0], sorted({row.date for row in entry.rows})
        when = f"on {days[0]}" if len(days) == 1 else f"from {days[0]} to {days[-1]}"
        if first.kind == "fill":
            bought, sold = (sum(max(side * row.shares, 0) * row.price for row in entry.rows) for side in (1, -1))
            amounts = map(self._money, (bought, sold, sum(row.fees for row in entry.rows)))
            count = f"{len(entry.rows):,} fill{'s' * (len(entry.rows) > 1)}"
            return "{} {}, which bought {} and sold {} for fees of {}".format(count, when, *amounts)
        if first.kind == "opening":
            return f"the opening positions {when}, from {entry.origin}"
        names = ("a deposit", "a withdrawal") if first.kind == "deposit" else ("income", "a charge")
        return f"{names[first.amount < 0]} of {self._money(abs(first.amount))} {when}"

    def _remarks(self, entries: list[Entry]) -> dict[int, str]:
        counted = {entry.number for entry in journal.standing(entries, self.market)}
        other = {e.number: f"for the {e.market} market" for e in entries if e.rows and e.number not in counted}
        return other | {entry.reverses: f"reversed by entry {entry.number}" for entry in entries if entry.reverses}

    def _strangers(self, tickers: list[str]) -> set[str]:
        former = {old for _, old, _ in self.snapshot.source.renames} if self.snapshot else set()
        others = {ticker for _, _, ticker, _, _ in self.snapshot.source.spells} if self.snapshot else set()
        return set(tickers).difference(self.listed, former, others)

    def _statement(self, path: Path) -> Holdings:
        return read_holdings(path, self.data, self.listed)

    def _results(self) -> Results:
        return Results(Snapshot.open(self.root))

    def _money(self, amount: float) -> str:
        return money(amount, self.data.money, 2)
