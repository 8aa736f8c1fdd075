"""What a reader of the results must know about the user's own tables and scores."""

from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

from gbm_pipeline.common import months
from gbm_pipeline.engine.catalog import Catalog
from gbm_pipeline.engine.features import outline
from gbm_pipeline.engine.needs import Node
from gbm_pipeline.engine.own_models import scores_in
from gbm_pipeline.models.catalogue import specs_behind
from gbm_pipeline.sources.custom import last_closes

MOST = 0.5
FULL_COVERAGE = 0.99
WELL_BEFORE_DAYS = 7


def own_notes(catalog: Catalog) -> Iterator[str]:
    settings = catalog.settings
    for table in settings.features.tables:
        if (
            table.known_at_close is None
            and outline(table.path, settings.data).share_at_month_ends(settings.data) > MOST
        ):
            yield (
                f"{table.path.name} is dated at month ends, and a value counts from the day after its date, so the "
                "models get it a month late. If it was known at that close, give the table known_at_close = true."
            )
    for spec in specs_behind(settings, settings.models):
        if spec.scores:
            yield from _about_scores(catalog, spec.name, spec.scores)


def _about_scores(catalog: Catalog, model: str, path: Path) -> Iterator[str]:
    made, span = catalog.fresh(Node("oos_predictions", model)), catalog.span("oos_predictions")
    if not (scored := [month for month in span if month in made and made[month].rows]):
        return
    yield f"The scores in {path.name} were made elsewhere, so they cannot be audited for look-ahead."
    given = scores_in(path, catalog.settings.data)
    days = given["date"].dropna()
    if len(days) and (age := (last_closes(days, catalog.settings.data) - days).dt.days.median()) > WELL_BEFORE_DAYS:
        yield (
            f"The scores in {path.name} are dated about {age:.0f} days before the month's last close, where they are "
            "first used. Scores that are for the month of their date belong at the close before it."
        )
    if (coverage := fmean(made[month].metadata["coverage"] for month in scored)) < FULL_COVERAGE:
        yield (
            f"{path.name} scores {coverage:.0%} of the eligible names. Its IC and book leave the others out, "
            "while the baselines hold them."
        )
    if (last := months.of(given["month"].max())) < span[-1]:
        yield f"The scores in {path.name} end in {last}, so {model} has no book for {span[-1]}."
