# @package _global_
defaults:
  - engine

scout: null  # a scout to guide the weights: a saved model, or starter
gate: true  # false: the scout itself also reads the tissue that its gate finds plainly benign, which is slower
checker: true  # false: the scout's unsure spots get no second look, which is faster, and finds fewer small lesions
heatmap: linear  # or patches: one flat square for each point
slide_filter: true  # apply the model's slide filter, if it has one
force_stages: false  # use later stages also where they did not improve held-out slides
threshold: null  # the probability at which lesions are outlined; null is the model's
results: null  # an earlier output folder, whose scores are reused where they would be the same

quality:
  _target_: nodescout.quality.checks.QualityChecks
  stain: true  # refuse a slide that is not H&E
  resolution: true  # refuse a slide whose nuclei do not fit its mpp
  min_focus: 0.25  # tissue is unread if its detail at 2 um is under this share of that at 6 um
  min_contrast: 0.27  # so is tissue whose darkest nuclei absorb less than this share of the light
