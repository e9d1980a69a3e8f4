# The download, with its stages.csv.
_target_: nodescout.data.sources.camelyon.Camelyon17
root: ???
cache: ${cache}
camelyon16: null  # that download's folder, to train on both
test_centre: null  # 0 to 4: leave this centre out
valid_share: 0.2  # of the patients
folds: null  # for cross-validation by patient, in place of valid_share
fold: null  # which of them is the validation split, from 0
