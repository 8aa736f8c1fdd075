"""The risk model: how it is estimated, and what it says of a book."""
