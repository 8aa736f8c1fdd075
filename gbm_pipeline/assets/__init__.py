"""One definition for each asset. Only `wiring` and `event_log` import Dagster."""
