# For slides from other laboratories than the training data's.
_target_: nodescout.data.augment.Augmentation
flips_and_turns: true
warp: 0.4  # the share that is turned by any angle, rescaled and shifted
mirror: 0.03  # the share with one side a mirror image, as past a scan's edge
stain: 0.4  # each dye's strength changes by up to this, as a log ratio
tone: 0.3  # the same for contrast and saturation
sharpness: 0.85  # the share given a random sharpness, so that soft does not come to mean benign
focus: 0.3  # the share that is blurred or sharpened
blur: 0.06  # the share that is out of focus, by an SD of up to 3 px
fade: 0.06  # the share that has faded, to as little as a quarter
jpeg: 0.3  # the share that is compressed again
