"""The outside world to tidy frames. Demo and live data are written as source folders, so one set of readers serves."""
