"""The settings and the data that made the results."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from gbm_pipeline.common import months
from gbm_pipeline.config import Settings
from gbm_pipeline.report.blocks import Block, Table
from gbm_pipeline.results import Results

NOT_SHOWN = {"data_dir", "compute", "experiments", "live"}
"""These change no number, and may name hosts or people that a mailed report should not."""


def provenance(results: Results, model: str) -> list[Block]:
    snapshot, source = results.snapshot, results.settings.source
    hidden = NOT_SHOWN | (set() if source == "demo" else {"demo"})
    chosen, defaults = (dict(_flat(s.model_dump(mode="json", exclude=hidden))) for s in (results.settings, Settings()))
    own = {name: value for name, value in chosen.items() if value != defaults.get(name)}
    return [
        Table(
            "Settings",
            "Those marked * differ from the default. An unset model setting takes the recipe's value.",
            ["Setting", "Value"],
            [[name + " *" * (name in own), value] for name, value in (own | chosen).items()],
            (0, 1),
        ),
        Table(
            "Data fingerprints",
            f"Equal fingerprints mean equal rows. Published {snapshot.published_at[:16].replace('T', ' ')} UTC.",
            ["Table", "Months", "Fingerprint"],
            [[name, _span(snapshot.months(name)), digest] for name, digest in snapshot.fingerprints.items()],
            (0, 1, 2),
        ),
        Table(
            "Factors",
            "What the names in the figures stand for.",
            ["Factor", "Family", "Meaning"],
            [[name, factor.family, factor.description] for name, factor in snapshot.factors.items()],
            (0, 1, 2),
            wide=True,
        ),
    ]


def _span(found: list[months.Month]) -> str:
    return f"{found[0]} to {found[-1]}"


def _flat(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in values.items():
        if isinstance(value, Mapping) and value:
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, "unset" if value is None else value if isinstance(value, str) else json.dumps(value)
