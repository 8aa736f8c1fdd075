"""A seeded synthetic market, written in the shapes that vendors use."""

from gbm_pipeline.sources.demo.market import true_expected_returns
from gbm_pipeline.sources.demo.writer import write_demo

__all__ = ["true_expected_returns", "write_demo"]
