"""The assets as Dagster sees them: steps, resources, the schedule and the instance."""
