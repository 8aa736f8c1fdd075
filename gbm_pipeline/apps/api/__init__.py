"""`gbm serve`: the results as read-only JSON."""
