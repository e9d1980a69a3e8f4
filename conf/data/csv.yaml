# A list of slides and their annotations: see docs/inputs.md.
_target_: nodescout.data.sources.slide_list.SlideList
path: ???
mpp: null  # for slides that record no resolution
valid_share: 0.2  # of the patients that have no split
folds: null  # for cross-validation by patient, in place of the train and valid splits
fold: null  # which of them is the validation split, from 0
test_site: null  # this `site` is the whole test split; its patients' other slides go unused
