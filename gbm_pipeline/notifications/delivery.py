"""Sends text to the addresses in GBM_NOTIFY, and keeps secrets out of the text and the logs."""

import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from gbm_pipeline.sources.live.access import variables

VARIABLE = "GBM_NOTIFY"
# One address may list its recipients between commas, so only a scheme begins the next.
BETWEEN_ADDRESSES = re.compile(r"[\s,;]+(?=\w+://)")
URL = re.compile(r"\b[a-zA-Z]\w*://\S+")
SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSW|_URL|SEC_USER_AGENT|GBM_NOTIFY", re.IGNORECASE)
SHORTEST_SECRET = 6
HIDDEN = "[hidden]"


def addresses() -> list[str]:
    listed = variables().get(VARIABLE, "").strip(" \t\r\n,;")
    return list(dict.fromkeys(filter(None, BETWEEN_ADDRESSES.split(listed))))


def without_secrets(text: str) -> str:
    """Any URL may hold a token, so none is sent."""
    secrets = [value for name, value in variables().items() if SECRET_NAME.search(name)]
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, HIDDEN) if len(secret) >= SHORTEST_SECRET else text
    return URL.sub(HIDDEN, text)


def send(address: str, title: str, body: str, tone: str = "info") -> str | None:
    """Returns what went wrong, if anything, in words that hold no part of the address."""
    with _silenced():
        import apprise

        # With no overall time limit Apprise starts no thread, which could log later. Its sockets have their own.
        sender = apprise.Apprise(asset=apprise.AppriseAsset(app_id="gbm", async_mode=False, service_timeout=0))
        try:
            if not sender.add([address]):
                return "Apprise cannot read it"
            if sender.notify(body, title, notify_type=tone, body_format=apprise.NotifyFormat.TEXT):
                return None
        except Exception as error:  # Its text may quote the address.
            return f"Apprise raised {type(error).__name__}"
    return "the service did not answer, or refused the message"


@contextmanager
def _silenced() -> Iterator[None]:
    """Apprise, urllib3 and whatever else a service uses log hosts and tokens, and Dagster can capture any logger."""
    before = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
