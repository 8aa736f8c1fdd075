"""Tests of a user's own run: three that catch leaks, and two that report what to weigh."""

from collections.abc import Iterator

from gbm_pipeline.engine.asset import Graph
from gbm_pipeline.results import Results
from gbm_pipeline.results.audit.permutation import permutation
from gbm_pipeline.results.audit.quick import stability, survivorship, too_good_to_be_true
from gbm_pipeline.results.audit.truncation import truncation
from gbm_pipeline.results.findings import Finding


def audit(results: Results, graph: Graph, samples: int, permutations: int) -> Iterator[Finding]:
    """Each test's finding, as soon as it is done."""
    yield truncation(results, graph, samples)
    yield permutation(results, permutations)
    yield too_good_to_be_true(results)
    yield stability(results)
    yield survivorship(results)
