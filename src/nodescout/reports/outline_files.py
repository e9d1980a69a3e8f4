"""A slide's lesions as outlines that a pathologist can correct in QuPath or ASAP."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from nodescout.files import atomic
from nodescout.findings.lesions import Lesion
from nodescout.slides.asap import asap_text
from nodescout.slides.classes import RESULT_STEM
from nodescout.slides.qupath import qupath_features

GEOJSON, XML = f"{RESULT_STEM}.geojson", f"{RESULT_STEM}.xml"
# Each file ends with a hash of the rest, which tells a later run whether anyone has changed it.
ENDINGS = {GEOJSON: b',"checksum":"%s"}\n', XML: b"<!-- checksum %s -->\n"}


def write_outline_files(folder: Path, lesions: Sequence[Lesion], bounds_px: tuple[int, int]) -> None:
    """Lesions are numbered from 1, in the order given. `bounds_px` is where QuPath's origin is."""
    named = {f"Lesion {number} ({lesion.grade})": lesion for number, lesion in enumerate(lesions, 1)}
    outlines = {name: lesion.outline for name, lesion in named.items()}
    measurements = {
        name: {
            "Diameter mm": round(float(lesion.diameter_mm), 4),
            "Area mm^2": round(float(lesion.area_mm2), 6),
            "Peak probability": round(float(lesion.probability), 4),
        }
        for name, lesion in named.items()
    }
    features = qupath_features(outlines, measurements, bounds_px)
    texts = {GEOJSON: f'{{"type":"FeatureCollection","features":{features}', XML: asap_text(outlines)}
    for name, text in texts.items():
        with atomic(folder / name) as draft:
            draft.write_bytes(_sealed(name, text.encode()))


def spare_corrections(draft: Path, folder: Path) -> list[Path]:
    """Before `draft`'s files replace `folder`'s: the outlines in `folder` that someone has changed.

    Those keep their name, since a slide list may point to them. The draft's become `lesions.new.*`.
    """
    corrected = [
        folder / name for name in ENDINGS if (folder / name).is_file() and _is_changed(folder / name)
    ]
    for path in corrected:
        (draft / path.name).rename(draft / f"{path.stem}.new{path.suffix}")
    return corrected


def _sealed(name: str, body: bytes) -> bytes:
    return body + ENDINGS[name] % hashlib.sha256(body).hexdigest()[:16].encode()


def _is_changed(path: Path) -> bool:
    content = path.read_bytes()
    return content != _sealed(path.name, content[: -len(_sealed(path.name, b""))])
