"""Monitors: each compares the last month of a series with the months before it."""
