"""The DMC paper's Table 2 on real pixels: 20x, 40x, DMC and DMC with L-GM, with three seeds each.

The three BCSS regions are the only labelled reference data that holds both views. They are primary breast
tumour, each from its own slide. Two are trained on, and the third is scored once, after the last epoch.

Each row labels a patch by its own views, so the patch figures answer slightly different questions. The pixel
figures compare like with like: every model scores the same grid, against the pathologists' mask.

    python benchmarks/table2.py DATA WORK

Further arguments go to train.py. The defaults suit a GPU. This shorter run, with views of half the paper's
width, takes half an hour on one core:

    python benchmarks/table2.py DATA WORK model.size_px=128 \\
        trainer.max_epochs=4 loader.epoch_size=768 loader.batch_size=16

    Mean (SD)      Patch F1, both classes  Patch AUC      Pixel F1       Pixel AUC
    20x            0.709 (0.064)           0.889 (0.052)  0.661 (0.072)  0.854 (0.046)
    40x            0.759 (0.089)           0.923 (0.012)  0.719 (0.13)   0.908 (0.009)
    DMC            0.743 (0.057)           0.878 (0.031)  0.748 (0.061)  0.865 (0.029)
    DMC with L-GM  0.671 (0.17)            0.871 (0.017)  0.623 (0.27)   0.853 (0.021)

The paper's order does not hold: 40x has the best AUC, and L-GM gains nothing. The seeds differ in F1 about as
much as the rows do. With 192 steps and one test region, this neither confirms nor refutes the paper.
"""

import os
import subprocess
import sys
from itertools import product
from pathlib import Path

from composites import parser_for
from race import script

from nodescout.core.parallel import allowed_cores, thread_map
from nodescout.core.tables import write_table

EXPERIMENTS = "table2_20x", "table2_40x", "table2_dmc", "table2_dmc_lgm"
REGIONS = "1008", "1015", "1019"
MPP, SPACING_UM = 0.25, 16
TRAINING = (
    *("data=csv", "data.valid_share=0", "test=true", "int8=false", "wandb.mode=disabled"),
    *("trainer.max_epochs=8", "loader.epoch_size=2048"),
    *(f"patches.{kind}_spacing_um={SPACING_UM}" for kind in ("normal", "tumor")),
    "tissue=default",  # the paper's mask takes the palest part for glass, and these regions have none
)
DETECTION = f"mpp={MPP}", "sampler=grid", f"sampler.stride_um={SPACING_UM}"


def write_region_list(path: Path, regions: Path, test_region: str) -> None:
    rows = [
        (
            regions / f"bcss_{n}.jpg",
            regions / f"bcss_{n}_mask.png",
            MPP,
            "test" if n == test_region else "train",
        )
        for n in REGIONS
    ]
    write_table(path, ("slide", "annotation", "mpp", "split"), rows)


def main() -> None:
    parser = parser_for(__doc__, "a new folder")
    parser.add_argument("--test-region", choices=REGIONS, default="1019")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument(
        "--at-once", type=int, default=1, help="runs in parallel: one leaves a GPU mostly idle"
    )
    options, overrides = parser.parse_known_args()
    regions, work = options.data / "regions_40x", options.work
    write_region_list(work / "regions.csv", regions, options.test_region)
    data = f"data.path={work / 'regions.csv'}", f"cache={work / 'cache'}"
    slide = f"slide={regions / f'bcss_{options.test_region}.jpg'}"
    os.environ["OMP_NUM_THREADS"] = str(max(1, allowed_cores() // options.at_once))

    def train_and_test(job: tuple[int, str]) -> None:
        seed, experiment = job
        name = f"{experiment}_{seed}"
        sweep, results = work / "runs" / name, work / "results" / name
        # A sweep of one job, since Hydra would run the jobs of a larger one in turn.
        swept = "-m", f"experiment=choice({experiment})", f"seed=choice({seed})"
        truth = f"predictions={results}", f"annotations={regions}"
        commands = (
            script("train.py", *swept, *TRAINING, *data, "loader.workers=0", *overrides, f"out={sweep}"),
            script("detect.py", slide, *DETECTION, f"weights={sweep / '0'}", f"out={results}"),
            script("evaluate.py", "task=camelyon16", *truth, f"out={sweep / 'pixels'}"),
        )
        log = work / f"{name}.log"
        with log.open("w") as output:
            for command in commands:
                if subprocess.call(list(map(str, command)), stdout=output, stderr=output):
                    sys.exit(f"{name} failed. See {log}.")
        print(f"{name} is done.", flush=True)

    list(thread_map(train_and_test, product(range(options.seeds), EXPERIMENTS), options.at_once))
    comparison = script("evaluate.py", "task=compare", f"runs={work / 'runs'}", f"out={work}")
    sys.exit(subprocess.call(list(map(str, comparison))))


if __name__ == "__main__":
    main()
