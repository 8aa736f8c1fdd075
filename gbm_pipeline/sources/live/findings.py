"""What a fetch has to tell: each statement with the names that it applies to."""

from collections import defaultdict

from gbm_pipeline.errors import some

NAMES_SHOWN = 25
KEPT = "what is stored stands, and `gbm fetch --refresh` would revise it"
REBUILT = "so months that were finished will change"


class Findings:
    def __init__(self) -> None:
        self._names: dict[str, list[str]] = defaultdict(list)

    def add(self, statement: str, *names: str) -> None:
        """Nothing is recorded without a name."""
        if names:
            self._names[statement] += names

    def lines(self, limit: int | None = NAMES_SHOWN) -> list[str]:
        return [f"{statement}: {some(set(names), limit)}." for statement, names in self._names.items()]
