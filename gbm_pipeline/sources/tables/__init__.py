"""Any table that a user saves, to a frame."""
