_target_: nodescout.data.augment.Augmentation
