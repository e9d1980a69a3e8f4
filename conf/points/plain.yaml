# detections.csv gets each peak that has no better one of the same focus within 112 um.
_target_: nodescout.findings.detections.PlainPoints
threshold: 0.1  # the lowest probability
