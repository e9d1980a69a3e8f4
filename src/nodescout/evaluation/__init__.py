"""Scores saved results against the truth."""
