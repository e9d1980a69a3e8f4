"""FROC from whole-frame masks at 1/32 scale and MONAI's functions.

python froc.py ANNOTATIONS PREDICTIONS SLIDE_SIZES.csv

OpenCV fills these masks, and also takes the cells that an outline only touches. So on points crowded at the
outlines it scores 0.455, where NodeScout scores 0.424. On the same masks the two are equal.
"""

import sys
import xml.etree.ElementTree as ET
from pathlib import Path

import cv2
import numpy as np
from monai.apps.pathology.utils import compute_isolated_tumor_cells, compute_multi_instance_mask
from monai.metrics import compute_fp_tp_probs, compute_froc_curve_data, compute_froc_score

CELL_UM = 0.243 * 32

annotations, predictions, table = map(Path, sys.argv[1:])
sizes = {Path(name).stem: size for name, *size in (line.split(",") for line in table.read_text().split())}
matches = []
for path in sorted(predictions.glob("*.csv")):
    mask = np.zeros([int(side) // 32 for side in sizes[path.stem][::-1]], np.uint8)
    outlines = [
        (
            np.float32([[at.get("X"), at.get("Y")] for at in node.iter("Coordinate")]) / 32,
            node.get("PartOfGroup"),
        )
        for node in ET.parse(annotations / f"{path.stem}.xml").iter("Annotation")
    ]
    for points, group in sorted(outlines, key=lambda outline: -cv2.contourArea(outline[0])):
        cv2.fillPoly(mask, [points.astype(np.int32)], 0 if group in ("_2", "Exclusion") else 1)
    lesions = compute_multi_instance_mask(mask, 37.5 / CELL_UM)
    probabilities, x, y = np.loadtxt(path, delimiter=",").T
    itcs = compute_isolated_tumor_cells(lesions, 275 / CELL_UM)
    matches.append(compute_fp_tp_probs(probabilities, y.astype(int), x.astype(int), lesions, itcs, 5))
false_positives, hits, counts = zip(*matches, strict=True)
curve = compute_froc_curve_data(np.hstack(false_positives), np.hstack(hits), sum(counts), len(matches))
print(compute_froc_score(*curve))
