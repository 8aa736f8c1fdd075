"""XGBoost's monthly fits and SHAP values on the CPU's cores and on a GPU: python -m benchmarks.gpu

It needs a CUDA build of XGBoost, and of this package only the models. The panel is made up, with a planted signal.
"""

import os
import time
from contextlib import closing

import numpy as np

from benchmarks.measure import print_header, print_row
from gbm_pipeline.common.arrays import rank_correlation
from gbm_pipeline.config.research import Compute, Model
from gbm_pipeline.engine.workers import Workers
from gbm_pipeline.models.data import TrainingSet
from gbm_pipeline.models.walk_forward import FitJob, average_vintages, fit_month
from gbm_pipeline.models.xgb import XgbRegressor, require_gpu

FEATURES, FITS = 30, 24
CASES = {
    "1,300 names, 160 months": (1300, 160, Model()),
    "7,000 names, 340 months": (7000, 340, Model()),
    "The same, with no cap on rows": (7000, 340, Model(max_rows=10**9)),
}


def panel(names, months):
    chance = np.random.default_rng(0)
    values = chance.random((names * months, FEATURES), np.float32)
    label = (0.05 * (values[:, 0] - values[:, 1] * values[:, 2]) + chance.normal(0, 0.29, len(values))).astype(
        np.float32
    )
    columns = tuple(f"feature_{number}" for number in range(FEATURES))
    return TrainingSet(columns, values, np.repeat(np.arange(months), names), label, label, horizon=1)


def walk(data, settings, device, threads):
    """Seconds for the last `FITS` months' fits, scores and SHAP values, and the newest month's scores."""
    jobs = [FitJob("xgboost", month, settings, device) for month in np.unique(data.month)[-FITS:].tolist()]
    with closing(Workers(Compute(workers=threads))) as workers:
        started = time.perf_counter()
        saved = {job.month: fit.saved for job, fit in zip(jobs, workers.map(fit_month, data, jobs), strict=True)}
        scores, shap = (
            list(average_vintages(XgbRegressor, jobs[0].recipe.vintages, device, workers.map, data, saved, explain))[
                -1
            ][1]
            for explain in (False, True)
        )
        seconds = time.perf_counter() - started
    np.testing.assert_allclose(shap.sum(1), scores, atol=1e-5)
    return seconds, scores


def main():
    require_gpu()
    cores = len(os.sched_getaffinity(0))
    print_header("Seconds", "2 cores", f"{cores} cores", "GPU", "Rank correlation of scores")
    for name, (names, months, settings) in CASES.items():
        runs = [walk(panel(names, months), settings, *where) for where in (("cpu", 2), ("cpu", cores), ("cuda", 2))]
        print_row(name, *(f"{seconds:.1f}" for seconds, _ in runs), f"{rank_correlation(runs[0][1], runs[2][1]):.3f}")


if __name__ == "__main__":
    main()
