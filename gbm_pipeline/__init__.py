"""Walk-forward stock ranking with gradient-boosted trees. In a notebook, start from `gbm_pipeline.results`."""
