"""One company's stored facts, and how a later payload extends them."""

from datetime import date, timedelta

import msgspec

from gbm_pipeline.fundamentals.tags import COVER_TAGS, UNITS
from gbm_pipeline.sources.vendors.companyfacts import Company, Fact, facts_by_tag

Facts = list[tuple[str, Fact]]
"""Each fact with its tag."""
LATE_DAYS = 100


def flatten(company: Company) -> Facts:
    return [(tag, fact) for tag, found in facts_by_tag(company) for fact in found]


def encode(cik: int, facts: Facts) -> bytes:
    """In the SEC's layout, with only the tags that the pipeline reads."""
    taxonomies: dict[str, dict] = {"dei": {}, "us-gaap": {}}
    for tag, fact in facts:
        concepts = taxonomies["dei" if tag in COVER_TAGS else "us-gaap"]
        concepts.setdefault(tag, {"units": {UNITS[tag]: []}})["units"][UNITS[tag]].append(fact)
    return msgspec.json.encode({"cik": cik, "facts": taxonomies})


def _identity(tag: str, fact: Fact) -> tuple:
    return tag, fact.start, fact.end, fact.accn, fact.val


def count_differences(first: Facts, second: Facts) -> int:
    """Facts that were added, withdrawn or given another value."""
    differing = {_identity(*fact) for fact in first} ^ {_identity(*fact) for fact in second}
    return len({identity[:-1] for identity in differing})


def filed_between(facts: Facts, since: str, close: str) -> Facts:
    return [(tag, fact) for tag, fact in facts if since <= fact.filed < close]


def overdue(stored: Facts, payload: Facts, since: str) -> Facts:
    """The latest filings from before `since` that earlier payloads lacked, dated `since` to count from next month."""
    if not since:
        return []
    known = {fact.accn for _, fact in stored}
    oldest = max([str(date.fromisoformat(since) - timedelta(LATE_DAYS)), *(fact.filed for _, fact in stored)])
    missed = [(tag, fact) for tag, fact in filed_between(payload, oldest, since) if fact.accn not in known]
    return [(tag, msgspec.structs.replace(fact, filed=since)) for tag, fact in missed]
