"""Cutting a data set into cached shards: in parallel, resumably, and anew when a setting changes."""

import logging
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from nodescout.core.describe import describe
from nodescout.core.errors import NodeScoutError, require
from nodescout.core.files import digest
from nodescout.core.job_parts import WHOLE, Part
from nodescout.core.parallel import allowed_cores, thread_map
from nodescout.core.progress import progress
from nodescout.data.cutting import Cutting, DataSource, PatchGroup, patch_groups
from nodescout.data.patch_samples import encode_patch
from nodescout.data.records import TEST, TRAIN, VALID, SlideRecord
from nodescout.data.sharded_data import Portion, ShardedData
from nodescout.data.shards import FORMAT, Sample, cached_shard_set, read_shard_set
from nodescout.data.sources.mixture import Mixture
from nodescout.data.sources.stored_shards import StoredShards

log = logging.getLogger(__name__)

Job = tuple[PatchGroup | SlideRecord, Any, Callable[[], Iterable[Sample]]]  # origin, inputs, samples
MINED = "mined-"
# Each slide has threads of its own. A few at once keep the cores busy while the next one's tissue is found.
CORES_PER_SLIDE, MIN_SLIDES_AT_ONCE, MAX_SLIDES_AT_ONCE = 4, 2, 4


def prepare(
    source: DataSource | StoredShards | Mixture, cutting: Cutting, cache: Path, part: Part = WHOLE
) -> ShardedData:
    """Shards of the training and validation splits. Test slides are never cut."""
    if isinstance(source, Mixture):
        return _prepare_mixture(source, cutting, cache, part)
    if isinstance(source, StoredShards):
        return source.data(describe(cutting))
    groups = patch_groups(source, cutting, for_training=True)
    jobs = [
        (group, group.inputs(), partial(group.patches, encode_patch))
        for group in groups
        if group.split != TEST
    ]
    return cut_shards(jobs, describe(cutting), cache, part)


def _prepare_mixture(mixture: Mixture, cutting: Cutting, cache: Path, part: Part) -> ShardedData:
    mixture.records()  # refuses overlapping splits before anything is cut
    portions: list[Portion] = []
    shares: list[float] = []
    for each in mixture.sources():
        data = prepare(each.source, cutting, cache, part)  # stored shards may be a mixture themselves
        portions += [replace(portion, source=len(shares) + portion.source) for portion in data.portions]
        shares += [each.share * inner / sum(data.shares) for inner in data.shares]
    data = ShardedData(portions, describe(cutting), shares)
    training, validation = data.slides(TRAIN), data.slides(VALID)
    if in_both := training.keys() & validation.keys():
        fingerprint = min(in_both)
        raise NodeScoutError(
            f"{mixture.path}: {training[fingerprint]} is trained on, but another source validates on the "
            f"same image, in {validation[fingerprint]}. Keep it in one split."
        )
    return data


def require_both_classes(data: ShardedData) -> None:
    """Refuses to train without both classes. Mining and cutting can do with benign slides alone."""
    for label, name in enumerate(("normal", "tumour")):
        require(
            data.count(TRAIN, label),
            f"The training split has no {name} samples. Check its annotations and splits, "
            "or add another source with data=mix.",
        )


def log_counts(data: ShardedData) -> None:
    for split in TRAIN, VALID:
        log.info("%s: %d normal and %d tumour samples", split, data.count(split, 0), data.count(split, 1))


def cut_shards(jobs: Sequence[Job], settings: Any, cache: Path, part: Part = WHOLE) -> ShardedData:
    """Cuts each job into a cached folder, named by everything that its content depends on."""
    folder = cache / "shards" / digest([FORMAT, settings])

    def home(job: Job) -> Path:
        return folder / f"{job[0].name}-{digest(job[1])}"

    def cut(job: Job) -> Portion:
        origin, shards = job[0], cached_shard_set(home(job), job[2])
        fingerprints = [origin.fingerprint] if isinstance(origin, SlideRecord) else origin.fingerprints
        # Hard examples lie inside their slide's folder, so they lapse with its annotation or its split.
        found = map(read_shard_set, sorted(shards.folder.glob(f"{MINED}*")) if origin.split == TRAIN else [])
        mined = [shard for each in found if each for shard in each.shards]
        return Portion(
            origin.name, str(origin.split), fingerprints, shards.kinds, shards.shards, mined, shards.folder
        )

    if part.is_merge:
        part.refuse_missing({n: job[0].name for n, job in enumerate(jobs) if not read_shard_set(home(job))})
    portions, jobs = [], part.of(jobs)
    cores = allowed_cores()
    at_once = min(max(math.ceil(cores / CORES_PER_SLIDE), MIN_SLIDES_AT_ONCE), MAX_SLIDES_AT_ONCE, cores)
    with progress("Cutting shards", len(jobs)) as advance:
        for portion in thread_map(cut, jobs, at_once):
            portions.append(portion)
            advance(1)
    return ShardedData(portions, settings)
