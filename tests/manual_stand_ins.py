"""What a reader of the manual has at hand, in tiny stand-ins with the names that its pages use."""

import re
import shutil
from itertools import count
from pathlib import Path

import numpy as np
import shapely
from PIL import Image
from support import CHECKOUT, write_pyramid

from nodescout.annotations.formats.asap import write_asap
from nodescout.data.drawing import DemoSlide, draw_slide

SHRINK = 4  # from the demo's 40x to the scout's 10x
MPP = 0.243 * SHRINK
# These replace the values of the same name, in a copy of conf/.
SHORT_SCHEDULE = {
    **{"max_epochs": 1, "batch_size": 8, "epoch_size": 16, "valid_size": 16, "int8": "false", "tries": 14},
    **{"max_per_kind": 6, "per_slide": 4, "tumor_per_slide": 4, "size_px": 32, "blocks": "[1, 1]"},
    **{"points_per_round": 30, "max_rounds": 2, "budget": 20, "mode": "disabled", "port": 0},
    **{"stride_um": 124, "valid_share": 0.5},
    "score_offset": 3,  # so that a model which has learnt nothing still gives the later stages some tumour
}


def write_short_conf(folder):
    shutil.copytree(CHECKOUT / "conf", folder)
    for path in folder.rglob("*.yaml"):
        text = path.read_text(encoding="utf-8")
        for key, value in SHORT_SCHEDULE.items():
            text = re.sub(rf"^( *{key}):.*", rf"\1: {value}", text, flags=re.MULTILINE)
        path.write_text(text, encoding="utf-8")
    (folder / "hydra/launcher/slurm.yaml").write_text("defaults:\n  - basic\n")
    return folder


class Scanner:
    """Writes any number of slides, from one drawing of a benign node and one of a positive node."""

    def __init__(self, folder):
        self.trims, self.nodes = count(1), {}
        for has_tumor, grade in (False, "negative"), (True, "micro"):
            tumor = draw_slide(folder / f"{grade}.tif", DemoSlide(1, grade, length_mm=0.7))
            with Image.open(folder / f"{grade}.tif") as image:
                pixels = np.asarray(image.reduce(SHRINK))
            self.nodes[has_tumor] = pixels, shapely.transform(tumor, lambda points: points / SHRINK)

    def scan(self, path, has_tumor, outlines=None):
        """Each loses another strip of glass, so that no two are taken for one slide."""
        pixels, tumor = self.nodes[has_tumor]
        path.parent.mkdir(parents=True, exist_ok=True)
        write_pyramid(path, pixels[:, : -next(self.trims)], MPP, downsamples=(1, 8))
        if has_tumor and outlines:
            outlines.mkdir(exist_ok=True)
            write_asap(outlines / f"{path.stem}.xml", tumor)

    def write_laboratory(self, root, names):
        self.scan(root / "node.svs", True)
        for name in names:
            self.scan(root / name, Path(name).stem in "aceg", root / "outlines")
        for name, has_tumor in ("normal", False), ("tumor", True):
            pixels, tumor = self.nodes[has_tumor]
            x, y = (tumor.centroid.x, tumor.centroid.y) if has_tumor else np.array(pixels.shape[1::-1]) / 2
            (folder := root / "tiles" / name).mkdir(parents=True)
            for shift in range(0, 20, 4):
                left, top = int(x) - 56 + shift, int(y) - 48
                Image.fromarray(pixels[top : top + 96, left : left + 96]).save(folder / f"{shift}.png")

    def write_camelyon16(self, root):
        names = [f"{kind}_00{n}" for kind in ("tumor", "normal") for n in range(1, 5)]
        for name in [*names, "test_001", "test_002"]:
            has_tumor = name.startswith("tumor") or name == "test_001"
            self.scan(root / f"images/{name}.tif", has_tumor, root / "annotations")
        (root / "evaluation").mkdir()
        (root / "evaluation/reference.csv").write_text(
            "image,type\ntest_001.tif,tumor\ntest_002.tif,normal\n"
        )

    def write_camelyon17(self, root):
        """A patient's centre is their number over 20."""
        lines = ["patient,stage"]
        for patient, positive_nodes in (0, 1), (1, 1), (20, 0), (21, 0), (80, 1):
            lines.append(f"patient_{patient:03}.zip,{'pN1mi' if positive_nodes else 'pN0'}")
            for node in range(5):
                name = f"patient_{patient:03}_node_{node}.tif"
                self.scan(root / "images" / name, node < positive_nodes, root / "annotations")
                lines.append(f"{name},{'micro' if node < positive_nodes else 'negative'}")
        (root / "stages.csv").write_text("\n".join(lines))
