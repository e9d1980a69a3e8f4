"""Degrades real lesions step by step, to see where a model loses them and whether the checks come first.

    python -m benchmarks.quality DATA WORK [--weights PATH] [--only blur]

Each lesion is degraded together with its whole slide, and alone under a patch. At every step it must be
found, or the slide must get no grade. The exit status is 1 if any is called negative: then try stricter
limits with --min-focus and --min-contrast, and put those that pass in `QualityChecks` and in conf/.

Six real lesions of 0.3 mm get four kinds of blur, fading of either dye or both, and seven pens. With the
starter, none of the 1,620 cases is negative. The rules were tuned on these lesions. Of 280 random inkings of
14 other grafts, with no checker, one was negative, under a thin patch of pink.

    Fault                          Unread from  The starter first loses a lesion at
    Gaussian blur, SD              1.5 to 2 um  6 um; the barely called one once at 1.5 um
    Motion blur, length            6 to 11 um   15 um
    Fading, share of the dye left  10 to 15%    5%
    Violet ink, layers             0.5 to 0.75  0.5

Blur has the widest margin, for models that look closer or learnt from sharp tiles alone. On six real H&E
slides with 906 mm2 of tissue, also used in tuning, 0.17 mm2 is unread and no grade is withheld. The checks
add 3 to 9% to detection's CPU time on slides of 10 to 320 mm2, and about 15 ms to a small image.

Where the checks fall short:

- Ink, blur and fading under about 0.15 mm across may go unreported.
- Thin ink is unread only in dim tissue that a scout nearly called, and only if its threshold is from slides.
- A patch that has faded to under 2% looks like a hole with scum on the glass. For pale tumour that is 3.5%,
  and where the glass is noisy, 5%. A stricter limit withholds the grade of real slides.
- A scan coarser than 3 mpp is out of focus all over, unless `quality.min_focus=0`.
- A stain with the colours of H&E, such as PAS, passes. So can a red chromogen that covers most of the tissue,
  and it does where it leaves no cells with haematoxylin alone.
- A wrong resolution may pass where there are few lymphocytes, or be reported as blur.
- Where a dark edge has lifted out of focus, its outer 0.15 mm is taken for its shadow on the glass.
- All faults were simulated on real tissue. No real pen marks or faded slides were at hand, and only one real
  immunostain.
"""

import argparse
import sys
from collections import Counter
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import cv2
import numpy as np

from benchmarks.degradations import DEGRADATIONS, Degradation
from nodescout import DetectionSettings, NodeScoutError, View, load_model, open_slide
from nodescout.core.geometry import Pixels
from nodescout.data.grafts import Ellipse, blend
from nodescout.detection.detector import Detector
from nodescout.quality.checks import QualityChecks
from nodescout.quality.refusal import UnfitSlideError
from recipes.real_slides import BENIGN, FOCUS, VENOUS, ReferenceData, write_slide

FIELD = View(0.972, 512)
LESION_UM, PATCH_UM = 300, 340
HOST_PX, FOCUS_PX, GLANDS_PX = (3500, 1500), (3005, 6000), (9500, 20000)
DONORS = "10072", "10676", "10684", "10692"  # of regions_10x
FOUND, UNREAD, NEGATIVE = "found", "unread", "negative"


def lesions(data: ReferenceData) -> Iterator[tuple[str, Pixels]]:
    """Fields with a lesion in the middle: a real focus, and discs of real tumour in a real benign node."""

    def field(name: str, centre_px: tuple[int, int]) -> Pixels:
        with open_slide(data.file(name)) as slide:
            return slide.read_views(np.array([centre_px]), [FIELD])[0, 0]

    yield "the real focus", field(FOCUS, FOCUS_PX)
    host, disc = field(BENIGN, HOST_PX), Ellipse(LESION_UM, LESION_UM).opacity(FIELD)
    if data.has(VENOUS):
        yield "glands", blend(field(VENOUS, GLANDS_PX), host, disc)
    for name in DONORS:
        pixels = cv2.imread(str(data.file(f"regions_10x/{name}.jpg")), cv2.IMREAD_COLOR_RGB)
        tumor = cv2.imread(str(data.file(f"regions_10x/{name}_mask.png")), cv2.IMREAD_GRAYSCALE)
        reach = round(LESION_UM / FIELD.mpp / 2) + 4
        share = cv2.blur(tumor, (reach,) * 2)[reach:-reach, reach:-reach]
        centre = np.array(np.unravel_index(share.argmax(), share.shape)) + reach
        yield name, blend(np.roll(pixels, FIELD.size_px // 2 - centre, (0, 1)), host, disc)


def outcome(detector: Detector, pixels: Pixels, path: Path) -> tuple[str, str | None]:
    """What a user is told, and the main cause of any unread tissue that could hide a deposit."""
    write_slide(path, pixels, FIELD.mpp)
    try:
        with open_slide(path) as slide:
            record = detector(slide).record
    except NodeScoutError as error:
        return UNREAD, error.refusal if isinstance(error, UnfitSlideError) else "refused"
    hiding = sorted((area.area_mm2, area.cause) for area in record.unread if area.could_hide_deposit)
    cause = hiding[-1][1] if hiding else ("no_tissue" if record.status == "no_tissue" else None)
    return {None: UNREAD, "negative": NEGATIVE}.get(record.grade, FOUND), cause


def degraded_fields(pixels: Pixels, degrade: Degradation, step: float) -> dict[str, Pixels]:
    """The field degraded whole, and under a patch that just covers its lesion."""
    whole = degrade(pixels, step)
    return {"whole": whole, "patch": blend(whole, pixels, Ellipse(PATCH_UM, PATCH_UM).opacity(FIELD))}


def sweep(detector: Detector, fields: dict[str, Pixels], degrade: Degradation, path: Path) -> int:
    """Prints a line for the whole and a line for the patch, and returns the number of negative results."""
    lost, flagged, negatives = Counter[tuple[str, float]](), Counter[tuple[str, float]](), []
    for step, (name, pixels) in product(degrade.steps, fields.items()):
        for extent, degraded in degraded_fields(pixels, degrade, step).items():
            told, cause = outcome(detector, degraded, path)
            lost[extent, step] += told != FOUND
            flagged[extent, step] += cause is not None
            if told == NEGATIVE:
                negatives.append(f"{name} at {step:g} ({extent})")
    for extent in "whole", "patch":
        steps = (f"{step:g}: {lost[extent, step]}/{flagged[extent, step]}" for step in degrade.steps)
        print(f"  {extent}", *steps, sep="  ", flush=True)
    if negatives:
        print(f"  NEGATIVE: {', '.join(negatives)}")
    return len(negatives)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, nargs="+", help="the reference data, in one or more folders")
    parser.add_argument("work", type=Path)
    parser.add_argument("--weights", default="starter")
    parser.add_argument("--only", default="", help="a word in the names of the sweeps to run")
    parser.add_argument("--min-focus", type=float, default=QualityChecks.min_focus)
    parser.add_argument("--min-contrast", type=float, default=QualityChecks.min_contrast)
    options = parser.parse_args()
    checks = QualityChecks(min_focus=options.min_focus, min_contrast=options.min_contrast)
    detector = Detector(load_model(options.weights), DetectionSettings(quality=checks))
    options.work.mkdir(parents=True, exist_ok=True)
    path, fields = options.work / "degraded.tif", {}
    for name, pixels in lesions(ReferenceData(options.data)):
        told, cause = outcome(detector, pixels, path)
        print(f"{name}, as it is: {told}", cause or "")
        if told == FOUND:
            fields[name] = pixels

    print(f"At each step, of {len(fields)} lesions: not found / slides declared unread")
    negatives = runs = 0
    for name, degrade in DEGRADATIONS.items():
        if options.only in name:
            print(f"{name} ({degrade.unit})")
            negatives += sweep(detector, fields, degrade, path)
            runs += 2 * len(degrade.steps) * len(fields)
    print(f"{negatives} of {runs} were called negative.")
    sys.exit(bool(negatives) or not runs)


if __name__ == "__main__":
    main()
