"""The saved model: one zip of JSON, safetensors and OpenVINO graphs. Nothing in it is pickled."""

from __future__ import annotations

import hashlib
import json
import zipfile
import zlib
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from nodescout.core.errors import NodeScoutError, require
from nodescout.core.extras import require_installed
from nodescout.core.files import PathLike, atomic
from nodescout.models.spec import ModelSpec

FORMAT = 4  # 2 added `slide_calibration` and `accuracy`; 3 a stage's `check` and a gate; 4 a checker
MODEL_FILE = "model.nodescout"
STARTER, STARTER_FILE = "starter", Path(__file__).parents[1] / "starter" / "scout.nodescout"
CHECKPOINT_FILE = "last.ckpt"
DESCRIPTION = "model.json"
WEIGHTS = "weights.safetensors"
PATCH = "patch"
GATE, GATE_LEVEL = "gate", "level.json"  # a scout's cheap first network, and one of its files
CHECKER, CHECKER_RULE = "checker", "rule.json"  # a scout's costly last network, and one of its files
FILTER, SECOND_OPINION = "slide_filter", "second_opinion"
CLASSIFIER, ENSEMBLE = "slide_classifier", "grade_ensemble"
LATER_STAGES = FILTER, SECOND_OPINION, CLASSIFIER, ENSEMBLE  # in the order that they are applied

NetworkFiles = dict[str, bytes]  # WEIGHTS, and `<precision>.xml` and `.bin` for each OpenVINO graph


@dataclass(frozen=True)
class HeldOutCheck:
    """What a later stage did on slides that it was not fitted on. With too few, there are no figures."""

    metric: str
    slides: int = 0
    without: float | None = None
    with_stage: float | None = None
    more_wrong_slides: int = 0  # tumour slides wholly missed, and benign ones called

    @property
    def helped(self) -> bool:
        if self.without is None or self.with_stage is None:
            return False
        return self.with_stage > self.without and self.more_wrong_slides <= 0


@dataclass(frozen=True)
class FittedStep:
    """One of the LATER_STAGES. It applies only under `fitted_under`."""

    fitted_under: dict[str, Any]
    fitted_on: dict[str, str]  # slide fingerprint: name
    state: dict[str, Any] = field(default_factory=dict)
    check: HeldOutCheck | None = None  # None before format 3: such a stage is applied, as it always was

    @classmethod
    def from_dict(cls, content: dict[str, Any]) -> FittedStep:
        check: Any = content.get("check") and HeldOutCheck(**content["check"])
        return cls(**content | {"check": check})


@dataclass(frozen=True)
class Model:
    """A patch model and the later stages fitted to its scores."""

    spec: ModelSpec
    networks: dict[str, NetworkFiles] = field(repr=False)  # under PATCH, and any GATE, CHECKER or FILTER
    stages: dict[str, FittedStep] = field(default_factory=dict, repr=False)
    path: Path | None = None
    sha256: str | None = None  # of the file
    own_network: Any = field(default=None, repr=False)  # a user's torch module, while its code is at hand

    def network_hash(self, name: str) -> str:
        """A hash of one network's weights, which adding stages to the file does not change."""
        files = self.networks[name]
        content = files[WEIGHTS] if WEIGHTS in files else files["fp32.xml"] + files["fp32.bin"]
        return hashlib.sha256(content).hexdigest()[:16]

    def identity(self) -> dict[str, Any]:
        """The path, hash and run by which results name this model."""
        return {
            "path": self.path and str(self.path),
            "sha256": self.sha256,
            "run": self.spec.run or None,
            "starter": self.spec.starter,
        }

    def members(self) -> dict[str, bytes]:
        """The files inside the model's zip, by name."""
        stages = {name: asdict(stage) for name, stage in self.stages.items()}
        description = {"format": FORMAT, **self.spec.to_dict(), "stages": stages}
        members = {DESCRIPTION: json.dumps(description, indent=1).encode()}
        for network, files in self.networks.items():
            members |= {f"{network}/{name}": content for name, content in files.items()}
        return members

    def save(self, path: Path) -> None:
        with atomic(path) as draft, zipfile.ZipFile(draft, "w") as archive:
            for name, content in self.members().items():
                # A bare ZipInfo carries no date, so equal models are equal files.
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 1)


def load_model(path: PathLike = STARTER) -> Model:
    """Read an exported model, a Lightning checkpoint, or the folder of a training run.

    By default, or by the name `starter`, the scout that comes with the package.
    """
    path = STARTER_FILE if str(path) == STARTER else Path(path)
    if path.is_dir():
        path /= MODEL_FILE if (path / MODEL_FILE).exists() else CHECKPOINT_FILE
    require(path.is_file(), f"{path} does not exist. Pass weights= the model that training wrote.")
    with path.open("rb") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    try:
        with zipfile.ZipFile(path) as archive:
            if DESCRIPTION in archive.namelist():
                description, networks = _read_archive(archive)
            else:
                description, networks = _read_checkpoint(path, archive)
        version = description.pop("format")
        require(
            version <= FORMAT, f"{path} was saved by a newer NodeScout (format {version}). Upgrade to use it."
        )
        stages = {name: FittedStep.from_dict(stage) for name, stage in description.pop("stages", {}).items()}
        require(networks[PATCH].keys() & {WEIGHTS, "fp32.bin"}, f"{path} holds no weights.")
        return Model(ModelSpec.from_dict(description), networks, stages, path, sha256)
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError, RuntimeError):
        raise NodeScoutError(f"{path} is damaged, or is not a NodeScout patch model or checkpoint.") from None


def _read_archive(archive: zipfile.ZipFile) -> tuple[dict[str, Any], dict[str, NetworkFiles]]:
    networks: dict[str, NetworkFiles] = {}
    for member in archive.namelist():
        network, _, name = member.partition("/")
        if name:
            networks.setdefault(network, {})[name] = archive.read(member)
    return json.loads(archive.read(DESCRIPTION)), networks


def _read_checkpoint(path: Path, archive: zipfile.ZipFile) -> tuple[dict[str, Any], dict[str, NetworkFiles]]:
    if not any(name.endswith("/data.pkl") for name in archive.namelist()):
        raise ValueError("not written by torch")  # so that nobody installs torch only to learn this
    require_installed("torch", f"{path} is a checkpoint, and reading one")
    from nodescout.models.checkpoint import read_checkpoint

    description, weights = read_checkpoint(path)
    return description, {PATCH: {WEIGHTS: weights}}
