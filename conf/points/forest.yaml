# The DMC paper's: thresholds from an Isolation Forest and 2-means.
_target_: nodescout.findings.detections.ForestPoints
contamination: 0.1
confident: 0.9  # caps both thresholds; 1 is the paper's
