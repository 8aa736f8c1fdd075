"""Libraries that a plain install leaves out."""

from importlib.util import find_spec

from gbm_pipeline.errors import GbmError


def is_missing(package: str | None) -> bool:
    return package is not None and find_spec(package) is None


def require_extra(model: str, package: str | None) -> None:
    """Each such package has an extra of its own name."""
    if is_missing(package):
        raise GbmError(f"the model {model} needs {package}: pip install 'gbm-pipeline[{package}]'")
