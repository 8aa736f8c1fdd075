"""Keys, the SEC contact, whom to notify and the services' addresses, from the environment or .env."""

import os
import re
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from dotenv import dotenv_values

from gbm_pipeline.config.loading import config_file
from gbm_pipeline.errors import GbmError

CONTACT_EXAMPLE = "Jane Doe jane@example.com"


def _variable(meaning: str) -> Any:
    return field(default="", repr=False, metadata={"meaning": meaning})


def variables() -> dict[str, str]:
    """The environment wins over .env in the working directory, and that over .env beside the settings file."""
    values: dict[str, str | None] = {}
    for folder in ((config_file() or Path()).parent, Path()):
        try:
            values |= dotenv_values(folder / ".env", encoding="utf-8-sig")
        except UnicodeDecodeError:
            raise GbmError(f"{folder / '.env'} is not UTF-8 text; save it as UTF-8") from None
    return {name: (value or "").strip() for name, value in (values | os.environ).items()}


@dataclass(frozen=True)
class Access:
    """Each field is the environment variable of that name in upper case."""

    sec_user_agent: str = _variable(f'Your name and e-mail, as "{CONTACT_EXAMPLE}". The SEC requires it.')
    fred_api_key: str = _variable("A free key from fredaccount.stlouisfed.org. Without it there are no macro series.")
    gbm_notify: str = _variable("Apprise URLs, with spaces between, to tell of failures, alarms and each month's book.")
    yahoo_base_url: str = _variable("A mirror or gateway that stands in for all of Yahoo's hosts.")
    sec_base_url: str = _variable("The same for www.sec.gov and data.sec.gov.")
    fred_base_url: str = _variable("The same for api.stlouisfed.org.")

    @classmethod
    def load(cls) -> "Access":
        values = variables()
        found = {item.name: values.get(item.name.upper(), "") for item in fields(cls)}
        for name, value in found.items():
            if name.endswith("_url") and value and not value.startswith(("http://", "https://")):
                raise GbmError(f"{name.upper()} must start with http:// or https://")
        return cls(**found)

    def require_contact(self) -> None:
        if not re.fullmatch(r"[ -~]*\w@\w[ -~]*", self.sec_user_agent):
            raise GbmError(
                "the SEC serves only those who say who they are: put your name and e-mail, in plain ASCII, in .env or "
                f'the environment as SEC_USER_AGENT="{CONTACT_EXAMPLE}", or set live.filings=false for prices alone'
            )


def env_template() -> str:
    lines = ["# Copy this file to .env, and keep that out of version control."]
    for item in fields(Access):
        optional = "# " * item.name.endswith("_url")
        lines += ["", f"## {item.metadata['meaning']}", f"{optional}{item.name.upper()}="]
    return "\n".join([*lines, ""])
