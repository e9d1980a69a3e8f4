"""Trains a scout from the folder that `recipes.training_pictures` wrote, and saves its weights.

Each phase runs for a set time. The defaults are meant for an H100 with 16 cores.
"""

import os

import safetensors.torch
import torch
from transformers import AutoModel

from nodescout.models.backbones.source import BackboneSource
from nodescout.models.scout_network import ScoutNetwork
from nodescout.training.model_configs import ScoutModel
from recipes.in_memory.command import parser_for, set_up
from recipes.in_memory.learning import Learner, Training
from recipes.in_memory.teacher import BACKBONE, Teacher
from recipes.in_memory.tissue import read_tiles, read_tissue

REPEATS = 4  # the scout's batches for each of the teacher's


def new_scout() -> ScoutNetwork:
    spec = ScoutModel().spec()
    return ScoutNetwork(spec, False, spec.architecture["widths"], spec.architecture["orientations"])


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--backbone", default=BACKBONE, help="a folder, or a name to download")
    parser.add_argument("--teacher-seconds", type=float, default=120)
    parser.add_argument("--scout-seconds", type=float, default=540)
    options = parser.parse_args()
    if not torch.cuda.is_available():
        parser.error("There is no CUDA device. On a CPU this would take weeks.")
    set_up()
    torch.backends.cudnn.benchmark = True

    tissue, valid = read_tissue(options.pictures), read_tiles([options.pictures / "valid.zip"])
    training = Training(tissue, *valid, workers=max(1, len(os.sched_getaffinity(0)) - 2))
    with BackboneSource(options.backbone).explaining_errors():
        backbone = AutoModel.from_pretrained(options.backbone, dtype=torch.float32, drop_path_rate=0.1)
    teacher, scout = Teacher(backbone).cuda().train(), new_scout().cuda()
    training.from_labels(teacher, scout, options.teacher_seconds)
    training.from_teacher(teacher, [Learner.of_scout(scout)], options.scout_seconds, REPEATS)
    safetensors.torch.save_file(scout.cpu().state_dict(), options.weights)


if __name__ == "__main__":
    main()
