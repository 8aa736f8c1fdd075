"""What a page says of itself once a control has moved: what it shows, and how that differs from a run."""

from gbm_pipeline.apps.dashboard.controls import Choice
from gbm_pipeline.report.blocks import Block, Notice
from gbm_pipeline.results.scenario import Scenario

UNMOVED = {
    "Track record": "This is what was published and traded, so no choice of model, months or settings changes it.",
    "Audit": "The audit's findings are about the whole run, under its own settings.",
    "Settings": "The fingerprints are those of the stored tables.",
}
WHOLE_RUN_CHECKS = "Survivorship and leaks are still judged on the whole run."


def about_scenario(scenario: Scenario, choice: Choice, title: str) -> list[Block]:
    if title == "Track record":
        return [Notice("", [UNMOVED[title]], wide=True)]
    stored, lines, has_books = scenario.as_run.scored_months, [], title != "Forecasts"
    if scenario.since and has_books:
        lines.append(
            f"Only returns from {scenario.since} on are counted, but the book has traded since {stored[0]}. A run with "
            f"`--start {scenario.scored_months[0]}` would begin in cash, so its books and returns would differ."
        )
    if scenario.last < stored[-1]:
        lines.append(f"Everything is as of the close of {scenario.last}, as with `--end {scenario.last}`.")
    if lines and title in ("Overview", "Audit"):
        lines.append(WHOLE_RUN_CHECKS)
    if scenario.is_what_if and has_books:
        flags = " ".join(f"--set {assignment}" for assignment in choice.assignments())
        lines.append(f"These settings were not run. A run with `{flags}` makes the same books.")
    if lines and title in UNMOVED:
        lines.append(UNMOVED[title])
    return [Notice("", lines, label="What is shown", wide=True)] * bool(lines)
