"""SEC facts to the values that were on file at each month's close."""
