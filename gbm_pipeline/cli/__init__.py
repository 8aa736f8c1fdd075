"""The `gbm` command. Modules here import nothing heavy until a command runs, so that `--help` is instant."""
