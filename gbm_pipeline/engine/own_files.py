"""Tells readers, who build nothing, that the user's code or scores are no longer what the results were made from."""

import os
from pathlib import Path

from gbm_pipeline.config import Settings
from gbm_pipeline.config.own_models import Reference
from gbm_pipeline.models.catalogue import specs_behind
from gbm_pipeline.sources.own_code import own_code_files
from gbm_pipeline.store.files import digest


def own_files(settings: Settings) -> dict[str, str]:
    specs = specs_behind(settings, settings.models)
    code = [*map(Reference.parse, settings.features.functions), *(spec.estimator for spec in specs if spec.estimator)]
    files = [file for reference in code for file in own_code_files(reference)[0]]
    files += [spec.scores for spec in specs if spec.scores]
    return {os.path.relpath(file, settings.data_dir.resolve()): digest(file.read_bytes()) for file in files}


def edited_files(noted: dict[str, str], data_dir: Path) -> str | None:
    """`noted` is what `own_files` gave."""
    files = {data_dir / name: content for name, content in noted.items()}
    edited = [file.name for file, content in files.items() if file.is_file() and digest(file.read_bytes()) != content]
    return f"Edited since these results were made: {', '.join(edited)}. `gbm run` updates them." if edited else None
