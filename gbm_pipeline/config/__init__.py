"""Every setting, validated by pydantic. `config.loading` reads them from gbm.toml, flags and the environment."""

from gbm_pipeline.config.settings import Settings

__all__ = ["Settings"]
