"""One Lightning fit, with checkpoints, local logs and progress."""

import ctypes
import logging
import platform
import warnings
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.callbacks import ModelCheckpoint
from pytorch_lightning.loggers import CSVLogger
from pytorch_lightning.utilities.exceptions import MisconfigurationException, SIGTERMException

from nodescout.data.datamodule import Loader, ShardDataModule
from nodescout.data.records import VALID
from nodescout.errors import NodeScoutError, require
from nodescout.models.saved import CHECKPOINT_FILE
from nodescout.progress import progress
from nodescout.training.modules import Loss
from nodescout.training.schedule import Schedule
from nodescout.training.tracking import Run

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Fitting:
    loss: Loss = field(default_factory=Loss)
    schedule: Schedule = field(default_factory=Schedule)
    loader: Loader = field(default_factory=Loader)
    trainer: Mapping[str, Any] = field(default_factory=dict)  # arguments of Lightning's Trainer
    seed: int = 0
    resume: Path | None = None  # a checkpoint


class Reporter(Callback):
    """Progress within an epoch; a line and a W&B step after it."""

    def __init__(self, run: Run, data: ShardDataModule) -> None:
        self.run, self.data, self.bar = run, data, ExitStack()
        self.last: dict[str, float] = {}

    def on_train_epoch_start(self, trainer: Trainer, module: LightningModule) -> None:
        trainer.callback_metrics.clear()  # or an epoch with no validation would repeat the last one's
        self.label = f"Epoch {trainer.current_epoch + 1} of {trainer.max_epochs}"
        self.advance = self.bar.enter_context(progress(self.label, self.data.batches(0).steps()))

    def on_train_batch_end(self, *_: Any, **__: Any) -> None:
        self.advance(1)

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        self.bar.close()
        self.last = {name: float(value) for name, value in trainer.callback_metrics.items()}
        shown = [name for name in ("train/loss", "valid/f1", "valid/auc") if name in self.last]
        log.info("%s: %s", self.label, ", ".join(f"{name} {self.last[name]:.3f}" for name in shown))
        self.run.log(self.last | {"epoch": trainer.current_epoch + 1})

    def on_exception(self, *_: Any, **__: Any) -> None:
        self.bar.close()


def fit(module: LightningModule, data: ShardDataModule, fitting: Fitting, run: Run) -> dict[str, float]:
    """Trains `module` in place and returns the last epoch's metrics."""
    options = dict(fitting.trainer)
    if options.get("precision", "auto") == "auto":
        on_gpu = options.get("accelerator") != "cpu" and torch.cuda.is_available()
        options["precision"] = "bf16-mixed" if on_gpu and torch.cuda.is_bf16_supported(False) else "32-true"
    # A gradient scaler would scale the trunk's pass twice.
    require(
        options["precision"] in ("32-true", 32, "bf16-mixed"),
        "trainer.precision must be auto, 32-true or bf16-mixed.",
    )
    require(options.get("devices", 1) == 1, "Training runs on one device. Leave trainer.devices at 1.")
    if not data.data.slides(VALID):
        options["limit_val_batches"] = 0
    _keep_freed_memory()
    reporter = Reporter(run, data)
    checkpoint = ModelCheckpoint(
        run.folder, Path(CHECKPOINT_FILE).stem, enable_version_counter=False, save_on_train_epoch_end=True
    )
    ours: dict[str, Any] = {
        "devices": 1,
        "logger": CSVLogger(run.folder, "logs"),
        "callbacks": [reporter, checkpoint],
        "reload_dataloaders_every_n_epochs": 1,
        "num_sanity_val_steps": 0,
        "enable_progress_bar": False,
        "enable_model_summary": False,
    }
    for name in "pytorch_lightning", "lightning_fabric":
        logging.getLogger(name).setLevel(logging.WARNING)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric|torchmetrics")
        try:
            trainer = Trainer(**ours | options)
        except (TypeError, ValueError, MisconfigurationException) as error:
            raise NodeScoutError(f"A trainer.* setting is wrong: {error}") from None
        try:
            trainer.fit(module, datamodule=data, ckpt_path=fitting.resume, weights_only=True)
        except MisconfigurationException as error:
            raise NodeScoutError(str(error)) from None
        except SIGTERMException:  # Lightning would exit with status 0
            raise NodeScoutError(f"Training was stopped. Pass resume={run.folder} to go on.") from None
    module.cpu().eval()
    return reporter.last


def _keep_freed_memory() -> None:
    """glibc returns each large tensor to the kernel, and faulting it back in is up to 40% of a CPU step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        for parameter in trim_threshold, mmap_threshold:
            ctypes.CDLL(None).mallopt(parameter, 2**31 - 1)
