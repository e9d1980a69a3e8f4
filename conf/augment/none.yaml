# As in the DMC paper.
_target_: nodescout.data.augment.Augmentation
