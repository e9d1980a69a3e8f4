"""A frozen backbone's features, computed once for each shard and kept, so that only the head is trained.

They serve every run with the same weights, views and augmentation. To measure a backbone on PatchCamelyon:

    nodescout train model=timm model.backbone=NAME model.frozen=true model.mpps=[0.972] model.size_px=96
        optimizer=head loss=ce augment=none data=folder data.root=PCAM data.mpp=0.972 out=RUN
    nodescout evaluate task=patches data=folder data.root=PCAM data.mpp=0.972 weights=RUN

    Backbone                      Test AUC  Detection
    hf-hub:timm/resnet18.a1_in1k  0.883     12 s
    hf:facebook/dinov2-small      0.910     31 s

Each is one seed, trained on a random 4,000 tiles, validated on 600, and tested on 1,473. Both run in fp32,
since int8 lost 0.009 and 0.006 of validation AUC. Detection is the whole command with `sampler=grid`, on a
real slide of 10 mm2 (1,408 points) and two AVX2 cores. With DINOv2's features cached, a head takes 3 s.
"""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch
from filelock import FileLock

from nodescout.core.describe import describe
from nodescout.core.errors import NodeScoutError
from nodescout.core.files import atomic, digest, fingerprint
from nodescout.core.geometry import Array
from nodescout.core.parallel import batched
from nodescout.core.progress import progress
from nodescout.data.patch_samples import PatchDecoder
from nodescout.data.records import TRAIN
from nodescout.data.sharded_data import Portion, ShardedData
from nodescout.data.shards import Sample, Shard
from nodescout.models.patch_network import PatchNetwork
from nodescout.models.spec import ModelSpec

FORMAT = 1
BATCH_SIZE = 32


@dataclass(frozen=True)
class FeatureShard(Shard):
    """Stands in for a shard of patches, with the same samples in the same order."""

    def read(self) -> Iterator[Sample]:
        try:
            stored = safetensors.numpy.load_file(self.path)
        except (OSError, safetensors.SafetensorError):
            raise NodeScoutError(f"{self.path} is damaged. Delete it, and it will be made again.") from None
        for copies, labels in zip(stored["features"], stored["labels"].tolist(), strict=True):
            yield {"copies": copies, "labels": labels}


def decode_features(sample: Sample, rng: np.random.Generator | None) -> tuple[Array, list[int]]:
    copies = sample["copies"]
    return copies[rng.integers(len(copies)) if rng and len(copies) > 1 else 0], sample["labels"]


@dataclass(frozen=True)
class FeatureCache:
    folder: Path
    copies: int  # of each training patch, each augmented in its own way

    def features_of(
        self, data: ShardedData, network: PatchNetwork, spec: ModelSpec, decode: PatchDecoder, device: str
    ) -> ShardedData:
        """The same data, with features in place of pixels. Only what is not cached yet is computed."""
        folder = self.folder / "features" / _backbone_key(network, spec)
        folder.mkdir(parents=True, exist_ok=True)
        network.to(device).eval()
        total = sum(shard.samples for each in data.portions for shard in each.shards + each.mined)
        with progress("Computing the backbone's features", total) as advance:

            def cached(shard: Shard, portion: Portion) -> Shard:
                is_local = isinstance(shard.path, Path)
                content = fingerprint(Path(shard.path)) if is_local else (shard.path, portion.fingerprints)
                augmented = portion.split == TRAIN
                key = digest([content, data.settings, augmented and (self.copies, describe(decode.augment))])
                path = folder / f"{key}.safetensors"
                with FileLock(folder / f".{key}.lock"):  # jobs of one sweep may start together
                    if not path.exists():
                        # Seeded by the shard alone, so that runs with any seed share the features.
                        rng = np.random.default_rng(int(key, 16)) if augmented else None
                        _write(path, shard, network, decode, rng, self.copies if augmented else 1)
                advance(shard.samples)
                return FeatureShard(path, shard.label, shard.samples)

            portions = [
                replace(
                    each,
                    shards=[cached(shard, each) for shard in each.shards],
                    mined=[cached(shard, each) for shard in each.mined],
                )
                for each in data.portions
            ]
        network.cpu().train()
        return replace(data, portions=portions)


def _backbone_key(network: PatchNetwork, spec: ModelSpec) -> str:
    """A hash of all that lies between pixels and features. The head has no part in it."""
    weights = hashlib.sha256()
    for value in network.trunk.state_dict().values():
        weights.update(value.contiguous().numpy().data)
    architecture = {key: value for key, value in spec.architecture.items() if key not in ("hidden", "source")}
    return digest([FORMAT, weights.hexdigest(), architecture, spec.mean, spec.std])


@torch.no_grad()
def _write(
    path: Path,
    shard: Shard,
    network: PatchNetwork,
    decode: PatchDecoder,
    rng: np.random.Generator | None,
    copies: int,
) -> None:
    device = network.mean.device
    features, labels = [], []
    for batch in batched((decode(sample, rng) for sample in shard.read() for _ in range(copies)), BATCH_SIZE):
        pixels = torch.from_numpy(np.stack([views for views, _ in batch])).to(device)
        with torch.autocast("cuda", torch.float16, enabled=device.type == "cuda"):  # as detection runs there
            features.append(network.features(pixels).float().cpu())
        labels += [each for _, each in batch]
    by_sample = torch.cat(features).unflatten(0, (shard.samples, copies)).numpy()
    with atomic(path) as draft:
        safetensors.numpy.save_file({"features": by_sample, "labels": np.array(labels[::copies])}, draft)
