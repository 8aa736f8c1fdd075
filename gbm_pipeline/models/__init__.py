"""Learners, the walk-forward fit and attribution."""
