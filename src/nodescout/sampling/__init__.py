"""Which points to score next, given any `score(points)` callable."""
