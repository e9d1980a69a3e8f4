"""Trains the 20x+40x DMC that the speed benchmark times, on small composites of training tiles.

The pixel F1 and AUC of this DMC, and of two others:

- Composite, trained here on 16 slides for 8 epochs of 1,000 pairs: 0.787 and 0.986, with `sampler=adaptive`
  on the composite of tumor_011. That is made of validation tiles.
- Real, trained on BCSS regions 1008 and 1015 for 4 epochs of 600 pairs, with points every 24 um: 0.728 and
  0.792 on region 1019, which is primary breast tumour.
- Synthetic, by `make demo`: 0.974 and 0.9996 on its test slides.
"""

import shutil
import subprocess
import sys
from pathlib import Path

from composites import composite, parser_for

from nodescout.core.tables import write_table
from nodescout.models.saved import MODEL_FILE

WEIGHTS = Path(__file__).with_suffix(".nodescout")
OUTLINES = 16, 17, 19, 21, 22, 23, 27, 28, 30, 32, 35, 36, 37, 38, 39, 40, 41, 42, 43, 45
SETTINGS = (
    *("model=dmc", "loss=lgm", "optimizer=muon", "optimizer.learning_rate=0.01", "trainer.max_epochs=8"),
    *("patches.max_per_kind=120", "loader.batch_size=16", "loader.epoch_size=1000", "loader.valid_size=600"),
    *("+trainer.check_val_every_n_epoch=4", "wandb.mode=disabled"),
)


def main() -> None:
    options = parser_for(__doc__).parse_args()
    data, work = options.data, options.work
    slides = [composite(data, work / f"train_{n}.tif", "train", n, n, "--tissue-mm2", 15) for n in OUTLINES]
    write_table(work / "slides.csv", ("slide", "annotation"), [(s, s.with_suffix(".xml")) for s in slides])
    places = "data=csv", f"data.path={work / 'slides.csv'}", f"cache={work / 'cache'}", f"out={work / 'run'}"
    subprocess.run([sys.executable, Path(__file__).parents[1] / "train.py", *SETTINGS, *places], check=True)
    shutil.copy(work / "run" / MODEL_FILE, WEIGHTS)


if __name__ == "__main__":
    main()
