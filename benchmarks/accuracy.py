"""What detect.py finds with its defaults: small grafted lesions, false lesions on benign tissue, real tumour.

Run it from the checkout, as `python -m benchmarks.accuracy`. It prints its figures, and writes contact sheets
of the misses and the worst false alarms to WORK. Choose anything on `--use tune` alone.
"""

import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import shapely

from benchmarks.grafted_slides import DIAMETERS_UM, HOSTS, Graft, Host, read_donors
from benchmarks.options import parser_for_parts
from benchmarks.race import row, script
from nodescout import load_model, open_slide
from nodescout.core.tables import write_table
from nodescout.findings.lesions import diameter_mm
from nodescout.models.spec import MeasuredAccuracy, SizeSensitivity
from nodescout.reports.plots.contact_sheet import Thumbnail, thumbnail, write_contact_sheets
from nodescout.results.record import LesionRecord, ResultRecord
from nodescout.results.saved_result import saved_results
from recipes.real_slides import BENIGN, FOCUS, PARTS, REPORT, TUNE, VENOUS, ReferenceData, write_slide

FOCUS_PX = shapely.box(2915, 5810, 3095, 6195)  # model-labelled
FOCUS_MARGIN_PX = 60
CROP_MM2 = 2.0
GRAFTED = "real tumour grafted into a real benign node"


@dataclass(frozen=True)
class Measurement:
    data: ReferenceData
    work: Path
    use: str
    weights: str

    def detect(self, name: str, slides: Sequence[Path]) -> dict[str, ResultRecord]:
        """By the stem of each slide."""
        table, out = self.work / f"{name}.csv", self.work / "results" / name
        write_table(table, ["slide"], [[path] for path in dict.fromkeys(slides)])
        shutil.rmtree(out, ignore_errors=True)
        command = script("detect.py", f"slide={table}", f"weights={self.weights}", f"out={out}")
        # Its exit status is no guide: a slide with a spot of ink is `partial`, and is still measured.
        log = subprocess.run([*map(str, command)], capture_output=True, text=True).stderr
        results = {result.name: result.record for result in saved_results(out)}
        if len(results) < len(set(slides)):
            raise SystemExit(log)
        return results

    def grafts(self, name: str, grafts: Sequence[Graft]) -> tuple[SizeSensitivity, ...]:
        """Prints the share called and the diameters by size. Its sheets show the misses, or false calls."""
        results = self.detect(name, [graft.slide for graft in grafts])
        lesions = {graft: _lesion_on(graft, results[graft.slide.stem]) for graft in grafts}
        by_size = []
        for size in DIAMETERS_UM:
            of_size = [lesions[graft] for graft in grafts if graft.diameter_um == size]
            measured = np.array([1000 * lesion.diameter_mm for lesion in of_size if lesion])
            by_size.append(SizeSensitivity(size, len(measured), len(of_size)))
            cells = [f"{len(measured)} of {len(of_size)} called ({len(measured) / len(of_size):.0%})"]
            if len(measured):
                right = np.count_nonzero(abs(measured - size) <= max(0.3 * size, 40))
                cells += [f"median {np.median(measured):.0f} um", f"{right} within 30% or 40 um"]
            row(f"{name}, {size} um", *cells)
        wrong = [graft for graft in grafts if graft.is_tumor != bool(lesions[graft])]
        views = [_view(g.slide, g.x_px, g.y_px, f"{g.diameter_um} um", g.diameter_um) for g in wrong]
        write_contact_sheets(self.work / "sheets", f"{name}-wrong", views)
        return tuple(by_size)

    def field_of_foci(self, foci: Sequence[Graft]) -> None:
        (result,) = self.detect("field", [foci[0].slide]).values()
        centres = shapely.MultiPoint([(graft.x_px, graft.y_px) for graft in foci])
        span_mm = diameter_mm(centres, result.mpp) + 0.2
        row(f"{len(foci)} foci of 0.2 mm over {span_mm:.1f} mm", *_findings(result))

    def parts(self) -> float:
        """Prints each part's result, and returns the false lesions per 100 mm2 of the benign ones."""
        parts = [part for part in PARTS if part.use == self.use and self.data.has(part.slide)]
        results = self.detect("parts", [part.file(self.data, self.work / "parts") for part in parts])
        for part in parts:
            row(part.name, "benign" if part.is_benign else "positive", *_findings(results[part.name]))
        benign = [results[part.name] for part in parts if part.is_benign]
        count, area_mm2 = sum(len(each.lesions) for each in benign), sum(each.tissue_mm2 for each in benign)
        row("False lesions", f"{count} in {area_mm2:.0f} mm2", f"{100 * count / area_mm2:.2f} per 100 mm2")
        places = [(place, Path(each.slide)) for each in benign for place in each.suspicious_places]
        views = [
            _view(slide, place.x_px, place.y_px, f"{place.probability:.2f} {slide.stem}")
            for place, slide in sorted(places, key=lambda pair: -pair[0].probability)
        ]
        write_contact_sheets(self.work / "sheets", "false-alarms", views)
        return 100 * count / area_mm2

    def small_crops(self) -> None:
        """Nine overlapping squares of the benign node."""
        pixels, mpp = HOSTS[self.use].read(self.data)
        side, slides = round(1000 * CROP_MM2**0.5 / mpp), []
        tops, lefts = (np.linspace(0, length - side, 3, dtype=int) for length in pixels.shape[:2])
        for top in tops:
            for left in lefts:
                slides.append(self.work / "crops" / f"crop_{left}_{top}.tif")
                write_slide(slides[-1], pixels[top : top + side, left : left + side], mpp)
        grades = [result.grade for result in self.detect("crops", slides).values()]
        row(f"Benign crops of {CROP_MM2:g} mm2", f"{grades.count('negative')} of {len(grades)} negative")

    def whole_slides(self) -> None:
        """The small focus is watched while tuning, and parts of the other two are trained on."""
        names = [FOCUS] if self.use == TUNE else [FOCUS, BENIGN, VENOUS]
        results = self.detect("whole", [self.data.file(name) for name in names if self.data.has(name)])
        for name, result in results.items():
            row(name, *_findings(result))
        places, focus = results[Path(FOCUS).stem].suspicious_places, FOCUS_PX.buffer(FOCUS_MARGIN_PX)
        for rank, place in enumerate(places, start=1):
            if shapely.contains_xy(focus, place.x_px, place.y_px):
                row("The real 0.2 mm focus", f"rank {rank}", f"probability {place.probability:.2f}")
        views = [_view(self.data.file(FOCUS), p.x_px, p.y_px, f"{p.probability:.2f}") for p in places]
        write_contact_sheets(self.work / "sheets", "small-focus", views)


def _lesion_on(graft: Graft, result: ResultRecord) -> LesionRecord | None:
    """The lesion whose peak lies on the graft, give or take one of the scout's steps."""
    reach_px = (graft.diameter_um / 2 + 16) / result.mpp
    near = (
        lesion
        for lesion in result.lesions
        if np.hypot(lesion.x_px - graft.x_px, lesion.y_px - graft.y_px) <= reach_px
    )
    return next(near, None)


def _findings(result: ResultRecord) -> list[str]:
    sizes = ", ".join(f"{lesion.diameter_mm:.2f}" for lesion in result.lesions[:4])
    lesions = f"{len(result.lesions)} lesions" + (f": {sizes} mm" if sizes else "")
    return [f"{result.tissue_mm2:.0f} mm2", f"{result.status}, {result.grade}", lesions]


def _view(path: Path, x_px: int, y_px: int, caption: str, ring_um: float | None = None) -> Thumbnail:
    with open_slide(path) as slide:
        return thumbnail(slide, x_px, y_px, caption, ring_um)


def measure(measurement: Measurement) -> MeasuredAccuracy:
    data, use = measurement.data, measurement.use
    shutil.rmtree(measurement.work / "sheets", ignore_errors=True)
    host = Host(data, use, measurement.work / "grafted")
    regions = sorted(data.file("regions_10x").glob("*.jpg"))[use == REPORT :: 2]
    donors = read_donors(regions, 0.972, host.mpp)
    by_size = measurement.grafts("tumour", host.single_grafts("tumour", donors, is_tumor=True))
    measurement.grafts("controls", host.single_grafts("controls", donors, is_tumor=False))
    measurement.field_of_foci(host.field_of_foci(donors))
    if use == REPORT:
        primaries = read_donors(sorted(data.file("regions_40x").glob("bcss_*.jpg")), 0.25, host.mpp)
        measurement.grafts("primary tumour", host.single_grafts("primary", primaries, is_tumor=True))
    false_lesions = measurement.parts()
    measurement.small_crops()
    measurement.whole_slides()
    return MeasuredAccuracy(GRAFTED, by_size, round(false_lesions, 2))


def main() -> None:
    parser = parser_for_parts(__doc__)
    parser.add_argument("--record", action="store_true", help="store the reported figures in --weights")
    options = parser.parse_args()
    data = ReferenceData(options.data)
    missing = sorted({part.slide for part in PARTS if not data.has(part.slide)})
    if options.record and (missing or options.use != REPORT or not options.weights):
        parser.error("--record needs --weights, --use report, and all the slides.")
    if missing:
        print(f"Left out, until recipes/reference_data.py writes them: {', '.join(missing)}")

    weights = str(options.weights.resolve()) if options.weights else "starter"
    work = options.work.resolve() / options.use
    accuracy = measure(Measurement(data, work, options.use, weights))
    print(f"Contact sheets: {work / 'sheets'}")
    if options.record:
        model = load_model(weights)
        replace(model, spec=replace(model.spec, accuracy=accuracy)).save(model.path)


if __name__ == "__main__":
    main()
