"""A slide's lesions and suspicious places, as outlines that a pathologist can correct in QuPath or ASAP.

`lesions.geojson` is for the image that QuPath shows by default. Each other origin has a file of its own, such
as `lesions.frame.geojson`. Beside a file that was edited, a new detection writes `lesions.new.geojson` or
`lesions.new.xml`.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

import shapely
from shapely import MultiPolygon

from nodescout.annotations.classes import RESULT_STEM
from nodescout.annotations.formats.asap import asap_text
from nodescout.annotations.formats.qupath import feature_collection, features_on
from nodescout.findings.lesions import Lesion
from nodescout.findings.places import disc_around, lettered_places
from nodescout.results.record import ResultRecord
from nodescout.slides.scenes import Scene
from nodescout.slides.viewer_images import BOUNDS, FRAME

GEOJSON, XML = f"{RESULT_STEM}.geojson", f"{RESULT_STEM}.xml"
# A file of their own, so that nothing that reads lesions.geojson takes a place for a lesion.
PLACES = "places.geojson"
PLACE_CLASS = {"name": "Suspicious place", "color": [0, 114, 178]}


def outline_file_names(viewer_images: Sequence[Scene]) -> list[str]:
    """ASAP's file, and then a GeoJSON for each image that QuPath may show."""
    return [XML, GEOJSON, *(f"{RESULT_STEM}.{image.name}.geojson" for image in viewer_images[1:])]


def write_outline_files(folder: Path, lesions: Sequence[Lesion], viewer_images: Sequence[Scene] = ()) -> None:
    """Lesions are numbered from 1, in the order given. `lesions.xml` and `lesions.geojson` hold them all."""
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
    usual = viewer_images[0] if viewer_images else None
    in_asap = next((image for image in viewer_images if image.name == FRAME), usual)
    features = [features_on(usual, outlines, measurements)]
    features += [_other_features(outlines, measurements, image) for image in viewer_images[1:]]
    if in_asap:
        outlines = {name: shapely.transform(each, in_asap.from_frame) for name, each in outlines.items()}
    texts = asap_text(outlines), *map(feature_collection, features)
    for name, text in zip(outline_file_names(viewer_images), texts, strict=True):
        (folder / name).write_text(text, encoding="utf-8")


def write_places(path: Path, record: ResultRecord) -> None:
    """The suspicious places that lie on no lesion, for the image that QuPath shows by default."""
    places = {f"Place {letter}": place for letter, place in lettered_places(record.suspicious_places).items()}
    features = features_on(
        next(iter(record.viewer_images), None),
        {name: disc_around(place, record.mpp) for name, place in places.items()},
        {name: {"Peak probability": round(place.probability, 4)} for name, place in places.items()},
        classes=dict.fromkeys(places, PLACE_CLASS),
    )
    path.write_text(feature_collection(features), encoding="utf-8")


def _other_features(
    outlines: Mapping[str, MultiPolygon], measurements: Mapping[str, Mapping[str, float]], image: Scene
) -> str:
    if image.name in (FRAME, BOUNDS):
        return features_on(image, outlines, measurements)
    box = image.box
    area = shapely.box(box.left, box.top, box.left + box.width, box.top + box.height)
    within = {name: outline for name, outline in outlines.items() if outline.intersects(area)}
    # One scene's file must not pass for the truth of the whole slide.
    return features_on(image, within, measurements, states_origin=False)
