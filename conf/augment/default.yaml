# The same changes for all the views of a point.
_target_: nodescout.data.augment.Augmentation
flips_and_turns: true
stain: 0.25  # each dye's strength changes by up to this, as a log ratio
focus: 0.5  # the share that is blurred or sharpened
jpeg: 0.3  # the share that is compressed again
