"""Figures, written once for every front end, and the HTML report."""
