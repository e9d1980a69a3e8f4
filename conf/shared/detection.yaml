# @package _global_
defaults:
  - engine

scout: null  # a scout to guide the weights: a saved model, or starter
heatmap: linear  # or patches: one flat square for each point
slide_filter: true  # apply the model's slide filter, if it has one
threshold: null  # the probability at which lesions are outlined; null is the model's
results: null  # an earlier output folder, whose scores are reused where they would be the same
