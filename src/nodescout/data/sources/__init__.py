"""Where slides and tiles come from: one file for each `data=` choice."""
