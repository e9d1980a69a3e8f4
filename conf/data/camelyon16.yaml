# The download, in today's layout or the older one with training/ and testing/.
_target_: nodescout.data.sources.camelyon.Camelyon16
root: ???
cache: ${cache}
valid_share: 0.2  # of the training slides
errata: true  # leave out withdrawn slides, and take no negatives from the 20 with incomplete outlines
folds: null  # for cross-validation by patient, in place of valid_share
fold: null  # which of them is the validation split, from 0
