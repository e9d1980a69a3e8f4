"""The real slides, and which part of each is for training, for tuning and for reporting.

They are from the Pathology Atlas (MIT licence), whose diagnoses say which slides hold tumour. The outlines in
labels/, and the choice of benign parts within a positive slide, are model-labelled.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import shapely
import tifffile

from nodescout import open_slide
from nodescout.annotations.formats.qupath import qupath_features
from nodescout.annotations.truth import read_truth
from nodescout.core.errors import require
from nodescout.core.files import atomic
from nodescout.core.geometry import Box, Pixels

LABELS = Path(__file__).with_name("labels")
UNTRUSTED_RIM_UM = 8.0  # left off each outline, since they are not exact
TRAIN, TUNE, REPORT = "train", "tune", "report"
UNLABELLED = "unlabelled"  # tissue of which only a teacher can say what it is
BENIGN, FOCUS = "nodes/benign_he.tif", "nodes/small_focus_he.tif"
VENOUS, LOBULAR = "atlas/venous-invasion.tif", "atlas/breast-lobular-carcinoma.tif"
FAT_NECROSIS, SPLEEN = "atlas/fat-necrosis.tif", "atlas/congestion-spleen.tif"


@dataclass(frozen=True)
class ReferenceData:
    """The reference data. The large slides may lie in a folder apart from the rest."""

    folders: Sequence[Path]

    def has(self, name: str) -> bool:
        return any((folder / name).exists() for folder in self.folders)

    def file(self, name: str) -> Path:
        require(self.has(name), f"The reference data lacks {name}. See recipes/reference_data.py.")
        return next((folder / name).absolute() for folder in self.folders if (folder / name).exists())


@dataclass(frozen=True)
class Part:
    """A rectangle of a slide."""

    name: str
    slide: str  # within the reference data
    edges_px: tuple[int, int, int, int]  # left, top, right, bottom
    use: str
    tissue: str  # "node" and "other" are benign; the rest, but for UNLABELLED, name a kind of tumour

    @property
    def is_benign(self) -> bool:
        return self.tissue in ("node", "other")

    def read(self, data: ReferenceData) -> tuple[Pixels, float]:
        """Its pixels at the slide's full resolution, and their mpp."""
        left, top, right, bottom = self.edges_px
        with open_slide(data.file(self.slide)) as slide:
            return slide.source.read(0, Box(left, top, right - left, bottom - top))[0], slide.mpp

    def file(self, data: ReferenceData, folder: Path) -> Path:
        """The part as a slide of its own, written on first use."""
        path = folder / f"{self.name}.tif"
        if not path.exists():
            write_slide(path, *self.read(data))
        return path

    def outlines_file(self, data: ReferenceData, folder: Path) -> Path:
        """The outlines of tumour within the part, in its own pixels."""
        with open_slide(data.file(self.slide)) as slide:
            frame_px, rim_px = (slide.width_px, slide.height_px), UNTRUSTED_RIM_UM / slide.mpp
        tumor = read_truth(LABELS / f"{Path(self.slide).stem}.geojson", frame_px).buffer(-rim_px)
        inside = shapely.multipolygons(shapely.get_parts(shapely.clip_by_rect(tumor, *self.edges_px)))
        path, name = folder / f"{self.name}.geojson", "model-labelled"
        path.write_text(qupath_features({name: inside}, {name: {}}, self.edges_px[:2]))
        return path


PARTS = (
    Part("benign_node_1", BENIGN, (1100, 6500, 3150, 8800), TRAIN, "node"),
    Part("benign_node_2", BENIGN, (4200, 6400, 6400, 8300), TRAIN, "node"),
    Part("benign_nodes_1_2_and_fat", BENIGN, (500, 4450, 6850, 9600), TRAIN, "other"),
    Part("benign_node_3", BENIGN, (1550, 650, 6500, 3650), TUNE, "node"),
    Part("benign_node_4", BENIGN, (6850, 0, 13145, 5550), REPORT, "node"),
    Part("fat_necrosis_lower_left", FAT_NECROSIS, (0, 12400, 6900, 19390), TRAIN, "other"),
    Part("fat_necrosis_lower_middle", FAT_NECROSIS, (6900, 12400, 13853, 19390), TRAIN, "other"),
    Part("fat_necrosis_middle", FAT_NECROSIS, (4200, 9000, 13853, 12400), TRAIN, "other"),
    Part("fat_necrosis_debris", FAT_NECROSIS, (0, 7000, 4200, 10400), TRAIN, "other"),
    Part("fat_necrosis_nodule", FAT_NECROSIS, (0, 10400, 4200, 12400), TUNE, "other"),
    Part("fat_necrosis_upper_middle", FAT_NECROSIS, (6500, 1000, 13853, 9000), TUNE, "other"),
    Part("fat_necrosis_right_half", FAT_NECROSIS, (13853, 0, 27706, 19390), REPORT, "other"),
    Part("spleen_upper_left", SPLEEN, (0, 0, 9462, 12000), TRAIN, "other"),
    Part("spleen_lower_left", SPLEEN, (0, 12000, 9462, 18637), TUNE, "other"),
    Part("spleen_right_half", SPLEEN, (9462, 0, 18924, 18637), REPORT, "other"),
    Part("venous_node_1_solid", VENOUS, (7100, 17900, 12000, 22700), TRAIN, "glands"),
    Part("venous_node_1_top", VENOUS, (6200, 15500, 9600, 17600), TRAIN, "glands"),
    Part("venous_node_1_veins", VENOUS, (12100, 18200, 14200, 21600), TRAIN, "emboli"),
    Part("venous_node_1_sinuses", VENOUS, (4700, 18300, 7100, 21150), TRAIN, "node"),
    Part("venous_node_1_lymphoid", VENOUS, (8450, 17460, 9640, 18100), TRAIN, "node"),
    Part("venous_node_2_veins", VENOUS, (24200, 18500, 25800, 19800), TRAIN, "emboli"),
    Part("venous_node_2_lymphoid", VENOUS, (24000, 17200, 25400, 18450), TRAIN, "node"),
    Part("venous_node_1_bottom", VENOUS, (8700, 22700, 13400, 25000), TRAIN, UNLABELLED),
    Part("venous_node_2_body", VENOUS, (25400, 15400, 27600, 18450), TRAIN, UNLABELLED),
    Part("venous_vessels", VENOUS, (4500, 3500, 11000, 10000), TRAIN, "other"),
    Part("venous_cautery", VENOUS, (14300, 10000, 19000, 13500), TRAIN, "other"),
    Part("venous_node_3", VENOUS, (27500, 800, 32500, 6700), REPORT, "glands"),
    Part("venous_benign_node", VENOUS, (18700, 23150, 20600, 25050), REPORT, "node"),
    Part("lobular_left_tumor", LOBULAR, (6100, 3400, 8200, 4800), TRAIN, "lobular"),
    Part("lobular_left_stroma", LOBULAR, (10200, 3500, 11600, 5500), TRAIN, "node"),
    Part("lobular_right_cores", LOBULAR, (14691, 0, 29382, 13812), REPORT, "lobular"),
)


def write_slide(path: Path, pixels: Pixels, mpp: float) -> None:
    """A tiled JPEG TIFF, with a second level for the overview."""
    with atomic(path) as draft, tifffile.TiffWriter(draft) as tiff:
        for downsample in 1, 4:
            height, width = np.array(pixels.shape[:2]) // downsample
            whole = pixels[: height * downsample, : width * downsample]
            tiff.write(
                cv2.resize(whole, (width, height), interpolation=cv2.INTER_AREA),
                tile=(256, 256),
                photometric="rgb",
                compression="jpeg",
                compressionargs={"level": 92},
                resolution=(1e4 / mpp / downsample,) * 2,
                resolutionunit="centimeter",
                subfiletype=int(downsample > 1),
                metadata=None,
            )
