"""Training that starts from another model's weights, and must not leave it worse unnoticed."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from nodescout.core.errors import require
from nodescout.core.geometry import Pixels
from nodescout.data.augment import Augmentation
from nodescout.data.datamodule import Batch, PlainBatches, ShardDataModule, short_list
from nodescout.data.patch_samples import PatchDecoder, central_pixels
from nodescout.data.prepare import require_both_classes
from nodescout.data.records import TRAIN, VALID
from nodescout.data.sharded_data import ShardedData
from nodescout.models.saved import CHECKER, CHECKPOINT_FILE, GATE, PATCH, Model
from nodescout.models.scout_network import ScoutNetwork
from nodescout.models.spec import SCOUT_VIEW, ModelSpec
from nodescout.training.before_after import BeforeAndAfter, describe_patches, figures_of
from nodescout.training.best_epoch import BestEpoch, ClassScores
from nodescout.training.checker import with_carried_checker
from nodescout.training.export import ExportOptions, export
from nodescout.training.fitting import Fitting, fit
from nodescout.training.frozen_scout import FrozenScoutModule, MostlyUnchanged, Rehearsing, margin_for
from nodescout.training.gate import with_carried_gate
from nodescout.training.modules import DescribedModule
from nodescout.training.rehearsal import (
    ADDED_PATCHES,
    MIDDLES,
    Features,
    features_of,
    rehearsal_of,
    scout_network,
    training_features,
)
from nodescout.training.tracking import Run

log = logging.getLogger(__name__)

START_FILE = "start.nodescout"  # in the run's folder: a copy of the starting weights, for `resume=`
MAX_MEASURED_PATCHES = 2000
TRIED_PATCHES = 1000  # of each split, to see whether a gate and a checker still suit
REPLACING_MM2 = 50.0  # on less benign tissue, a new threshold is more erratic than the carried one
NEAR_THRESHOLD_SHARE = 0.2
SMALL_LESION_FACTOR = 2.0  # where the known tumour's scores fall, small grafts fall about twice as far
UNREHEARSED_RATE_FACTOR = 0.25  # with nothing to rehearse, only staying near the start limits forgetting
SHARES_OF_CHANGE = 1.0, 0.75, 0.5, 0.25


@dataclass(frozen=True)
class FineTuningSettings:
    freeze: bool = True  # a scout's early layers
    rate_factor: float = 0.15  # on the optimiser's learning rate, for a frozen scout
    rehearsal_weight: float = 0.4
    max_auc_loss: float = 0.003  # an epoch that loses more is not exported

    def __post_init__(self) -> None:
        require(self.rate_factor > 0, "finetune.rate_factor must be above 0.")
        require(min(self.rehearsal_weight, self.max_auc_loss) >= 0, "No finetune.* setting may be negative.")


class FineTuning:
    """One run from `start`: `check` the data, `adapt` the module, `fit` it, `export` it, and `report`."""

    kept: BestEpoch
    patches: PlainBatches

    def __init__(self, start: Model, settings: FineTuningSettings) -> None:
        self.start, self.settings = start, settings
        self.is_frozen = start.spec.is_scout and settings.freeze
        self.rehearsal = rehearsal_of(start) if self.is_frozen else None

    def check(self, data: ShardedData) -> None:
        """With features to rehearse, one class is enough."""
        if self.rehearsal:
            require(
                data.slides(TRAIN), "The training split has no samples. Check its annotations and splits."
            )
            return
        require_both_classes(data)
        if not self.start.spec.trained_on.keys() <= data.slides(TRAIN).keys():
            log.warning(
                "This run has no stored features to rehearse, so the model may forget its earlier data, and "
                "that cannot be measured. Add that data with data=mix, or evaluate the result on it."
            )

    def adapt(self, module: DescribedModule, seed: int) -> DescribedModule:
        if not self.is_frozen:
            return module
        assert isinstance(module.network, ScoutNetwork)
        rate = module.optimizer_config.learning_rate * self.settings.rate_factor
        if not self.rehearsal:
            rate *= UNREHEARSED_RATE_FACTOR
        optimizer = replace(module.optimizer_config, learning_rate=rate, weight_decay=0.0)
        rehearsing = None
        if self.rehearsal and (weight := self.settings.rehearsal_weight):
            rehearsing = Rehearsing(scout_network(self.start), self.rehearsal.rehearsed, weight)
        return FrozenScoutModule(module.spec, module.network, module.loss, optimizer, rehearsing, seed)

    def fit(
        self, module: DescribedModule, data: ShardDataModule, fitting: Fitting, run: Run
    ) -> dict[str, float]:
        """Returns the last epoch's metrics, and leaves the best epoch's weights in `module`."""
        self.start.save(run.folder / START_FILE)
        limit = min(fitting.loader.valid_size or MAX_MEASURED_PATCHES, MAX_MEASURED_PATCHES)
        self.patches = PlainBatches(data.data, MIDDLES if module.spec.is_scout else data.decode, limit)
        new: Iterable[Batch] = self.patches
        if isinstance(module, FrozenScoutModule):
            new = self._prepare_frozen(module, data)
        known = _as_batch(self.rehearsal.held_out) if self.rehearsal else None
        shares = SHARES_OF_CHANGE if self.is_frozen else (1.0,)
        self.kept = BestEpoch(new, known, self.settings.max_auc_loss, shares)
        metrics = fit(module, data, replace(fitting, callbacks=[self.kept, *fitting.callbacks]), run)
        checkpoint = run.folder / CHECKPOINT_FILE
        self.kept.restore(module, checkpoint if checkpoint.exists() else fitting.resume or checkpoint)
        if (best := self.kept.best).epoch:
            partly = f", with {best.share_of_change:.0%} of its change: more lost AUC"
            log.info("Keeping epoch %d, the best%s.", best.epoch, partly if best.share_of_change < 1 else "")
        else:
            log.warning(
                "Every epoch was worse than the starting weights, so those are kept, and nothing is learnt. "
                "Check the labels, or lower optimizer.learning_rate. To accept a loss, raise "
                "finetune.max_auc_loss."
            )
        return metrics | {"kept_epoch": best.epoch}

    def _prepare_frozen(self, module: FrozenScoutModule, data: ShardDataModule) -> list[Batch]:
        """Returns the features of the patches to measure on, which no epoch changes."""
        log.info("Fine-tuning the scout's last layers. Pass finetune.freeze=false to train them all.")
        network = scout_network(self.start)
        features = features_of(network, self.patches)
        if module.rehearsing:
            # A user's own augmentation has no parts to leave out.
            if isinstance(data.decode, PatchDecoder) and type(data.decode.augment) is Augmentation:
                data.decode = MostlyUnchanged(data.decode)
            normal = features[features.labels == 0].values
            module.margin = margin_for(network.logits_of(normal).detach().diff().flatten())
        return _as_batch(features)

    def export(self, trained: Model, data: ShardedData, options: ExportOptions) -> Model:
        """Exports with what still holds of the start: threshold, features, int8 layers, gate, checker."""
        start = self.start
        carries = bool(trained.spec.false_alarm_rate and (start.spec.slide_calibration or self.rehearsal))
        spec = self._with_carried_threshold(trained.spec) if carries else trained.spec
        if known := self.kept.best.known:  # export replaces this where validation has both classes
            spec = replace(spec, validation={"auc_known": known.auc})
        trained = replace(trained, spec=replace(spec, best_f1_threshold=start.spec.best_f1_threshold))

        if self.rehearsal:
            taught = training_features(scout_network(start), spec, data, ADDED_PATCHES)
            trained = self.rehearsal.extended(taught).stored_in(trained)
        tumor = _tumor_views(data) if start.networks.keys() & {GATE, CHECKER} else np.empty(0, np.uint8)
        trained = with_carried_checker(trained, start, tumor)  # first, since a new threshold depends on it
        calibration = options.calibration
        if calibration and carries and self.rehearsal:
            calibration = replace(calibration, at_least_mm2=REPLACING_MM2)
        early_layers = start.networks[PATCH] if self.is_frozen else None
        model = export(
            trained,
            data,
            replace(
                options, calibration=calibration, keeps_threshold=carries, same_early_layers=early_layers
            ),
        )
        if carries and not self.rehearsal and model.spec.score_offset == spec.score_offset:
            log.warning(
                "The threshold was set for the starting weights, and may not suit these. Set it again on "
                "benign validation slides, with nodescout export."
            )
        if start.stages:
            log.warning("The starting model's later stages were fitted to its own scores. Fit them again.")
        return with_carried_gate(model, start, tumor)

    def _with_carried_threshold(self, spec: ModelSpec) -> ModelSpec:
        before, after, offset = self.kept.before.known, self.kept.best.known, self.start.spec.score_offset
        if before and after:
            offset += offset_change(before, after, threshold=-offset)
        return replace(spec, score_offset=offset, slide_calibration=self.start.spec.slide_calibration)

    def report(self, model: Model) -> dict[str, float]:
        """Shows the figures before and after, and returns them as metrics."""
        log.info(describe_patches(self.patches, self.kept.before.new))
        change = BeforeAndAfter(
            figures_of(self.kept.before, self.start.spec), figures_of(self.kept.best, model.spec)
        )
        change.show()
        return change.metrics()


def offset_change(before: ClassScores, after: ClassScores, threshold: float) -> float:
    """What to add to the later scores, so that at least as much tumour passes the threshold as did before.

    It takes something off only as far as the scores of both classes rose.
    """
    tumor_fall = _fall_near(threshold, before.tumor, after.tumor)
    if tumor_fall > 0:
        return SMALL_LESION_FACTOR * tumor_fall
    return min(0.0, max(tumor_fall, _fall_near(threshold, before.normal, after.normal)))


def _fall_near(threshold: float, before: Tensor, after: Tensor) -> float:
    """Scores are paired by rank, and the falls of those around the threshold are averaged."""
    earlier, later = before.sort().values, after.sort().values
    nearest = (earlier - threshold).abs().argsort()[: max(1, round(NEAR_THRESHOLD_SHARE * len(earlier)))]
    return float((earlier - later)[nearest].mean())


def _tumor_views(data: ShardedData) -> Pixels:
    """Some of the data's tumour, as a scout sees it."""
    samples = (sample for split in (TRAIN, VALID) for sample in short_list(data, split, TRIED_PATCHES))
    tumor = [sample for sample in samples if sample["json"]["label"]]
    return central_pixels(SCOUT_VIEW.size_px, tumor) if tumor else np.empty(0, np.uint8)


def _as_batch(features: Features) -> list[Batch]:
    return [(features.values, features.labels[:, None])]
