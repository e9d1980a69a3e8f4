"""Trains the starter on tissue that stays in memory: `polish` on a CPU, or `distil` on a GPU, then `gate` and
`checker`.

Nothing here opens a slide. `recipes.training_pictures` writes the pictures that it reads.
"""
