"""What an asset is, which of its months are up to date, and how they get built and published. No Dagster."""
