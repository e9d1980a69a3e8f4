_target_: nodescout.findings.detections.PlainPoints
threshold: 0.1
