"""The tables, what each depends on, and which of their months are up to date. Light enough for `gbm status`."""
