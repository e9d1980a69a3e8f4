# The Double Magnification Combination classifier: DenseNet-40 on concentric views at 20x and 40x.
_target_: nodescout.training.model_configs.PatchModel
mpps: [0.486, 0.243]  # one for each view
size_px: 256
min_tumor_share: 0.5  # of a view, to label it tumour; a point is tumour if any of its views is
score_offset: 0  # added to the log-odds; epochs are 1:1, while on slides tumour is rare
false_alarm_rate: null  # sets the offset instead, so that this share of normal validation patches pass 0.5
threshold: 0.5  # for lesion outlines
