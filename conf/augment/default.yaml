_target_: nodescout.data.augment.Augmentation
flips_and_turns: true
stain: 0.25
focus: 0.5
jpeg: 0.3
