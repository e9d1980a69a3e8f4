"""Weights & Biases. It gets settings and figures, and never pixels, paths or slide names.

Each job is one run, named by the settings that its sweep varies, and a sweep is one group. Evaluation adds
its figures to the run that trained the model. W&B goes online only for a user who is logged in and has not
run `wandb offline`. It never prompts, and logs offline if the server does not let it start.

`wandb agent` works with `program: train.py` or `evaluate.py` and W&B's default command. Name the parameters
as overrides (`optimizer.learning_rate`), and a logged metric (`valid/auc`). Each trial is trained in
`out/<run id>`. W&B sees all that a sweep's own file holds, paths included.
"""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nodescout.core.errors import NodeScoutError, require
from nodescout.core.sweep_agent import agent_trial
from nodescout.metrics.froc_modes import OWN

log = logging.getLogger(__name__)

MAX_CURVE_POINTS = 5000

# Each of these would send the command line, console output, paths or code, all of which may name slides.
PRIVATE: dict[str, Any] = {
    "console": "off",
    "disable_code": True,
    "disable_git": True,
    "disable_job_creation": True,
    "save_code": False,
    "x_disable_machine_info": True,
    "x_disable_meta": True,
    "x_disable_stats": True,
    "x_save_requirements": False,
}


@dataclass(frozen=True)
class Run:
    """A training run's folder and name, and its W&B run if it has one."""

    folder: Path
    identity: dict[str, str]  # id, name, group, project, entity
    remote: Any = None

    def log(self, values: Mapping[str, float]) -> None:
        if self.remote:
            self.remote.log(dict(values))

    def summarise(self, values: Mapping[str, float]) -> None:
        if self.remote:
            self.remote.summary.update(dict(values))

    def table(
        self, name: str, columns: Sequence[str], rows: Sequence[Sequence[Any]], as_curve: bool = False
    ) -> None:
        if self.remote:
            import wandb

            table = wandb.Table(columns=list(columns), data=[list(row) for row in rows])
            self.remote.log(
                {name: wandb.plot.line(table, columns[0], columns[1], title=name) if as_curve else table}
            )


@dataclass(frozen=True)
class Tracking:
    mode: str = "auto"  # auto: online for a user who is logged in, else offline
    project: str = "nodescout"
    entity: str | None = None
    group: str | None = None  # None: one of its own for each sweep

    def __post_init__(self) -> None:
        modes = "auto", "online", "offline", "disabled"
        require(self.mode in modes, f"wandb.mode={self.mode} is not one of {', '.join(modes)}.")
        require(
            self.mode != "online" or logged_in(),
            "wandb.mode=online needs an account. Run `wandb login` first.",
        )

    def resolved_mode(self) -> str:
        if self.mode != "auto":
            return self.mode
        chosen = users_settings().mode  # by WANDB_MODE, `wandb offline` or `wandb disabled`
        if chosen == "disabled":
            return chosen
        return "online" if chosen not in ("offline", "dryrun") and logged_in() else "offline"

    @contextmanager
    def run(
        self, folder: Path, identity: dict[str, str], config: Mapping[str, Any] | None = None
    ) -> Iterator[Run]:
        """Starts the run with this identity, or joins it. It is always finished, as failed if need be."""
        mode = self.resolved_mode()
        if mode == "disabled" or not identity["project"]:
            yield Run(folder, identity)
            return
        folder.mkdir(parents=True, exist_ok=True)
        remote = self._start(mode, folder, identity, config or {})
        remote.define_metric("train/*", step_metric="epoch")
        remote.define_metric("valid/*", step_metric="epoch")
        exit_code = 1
        try:
            yield Run(folder, identity, remote)
            exit_code = 0
        finally:
            remote.finish(exit_code)

    def _start(self, mode: Any, folder: Path, identity: dict[str, str], config: Mapping[str, Any]) -> Any:
        import wandb

        try:
            return wandb.init(
                entity=identity["entity"] or self.entity,
                project=identity["project"],
                id=identity["id"],
                name=identity["name"] or None,
                group=identity["group"] or None,
                config=dict(config),
                dir=folder,
                mode=mode,
                resume="allow" if mode == "online" else None,
                settings=wandb.Settings(silent=True, host="nodescout", **PRIVATE),
            )
        except wandb.Error as error:
            cause = f"W&B did not start: {str(error).rstrip('.')}."
            # A sweep's agent would wait for figures that never come.
            if (self.mode, mode) != ("auto", "online") or agent_trial():
                way_out = "offline" if mode == "online" else "disabled"
                raise NodeScoutError(f"{cause} Pass wandb.mode={way_out} to go on without it.") from None
        log.warning("%s Logging offline, for `wandb sync` to upload later.", cause)
        wandb.teardown()  # or the failed run keeps the id
        return self._start("offline", folder, identity, config)


def report_evaluation(tracking: Tracking, folder: Path, task: str, metrics: Mapping[str, Any]) -> None:
    """Adds the figures and curves to the run that trained the model, or to a sweep agent's trial."""
    identity = (metrics.get("weights") or {}).get("run")
    if trial := agent_trial():
        identity = {"name": "", "group": ""} | trial
    if not (identity and identity["project"]):
        return
    # Only single numbers: the lists name slides.
    figures = {
        prefix + name: value
        for prefix, group in (("", metrics), ("seen/", metrics.get("seen") or {}))
        for name, value in group.items()
        if isinstance(value, int | float) and name != "format"
    }
    if metrics.get("froc_mode", OWN.name) != OWN.name:  # so that it is not charted with the others
        task = f"{task}/{metrics['froc_mode']}"
    # `task/` holds the latest evaluation, and `task/method/` keeps one for each sampler.
    section = f"{task}/{metrics['method']}" if metrics.get("method") else task
    with tracking.run(folder, identity) as run:
        run.summarise(
            {f"{start}/{name}": value for start in (task, section) for name, value in figures.items()}
        )
        run.table(
            f"{section}/figures",
            ("figure", "value"),
            [(name, float(value)) for name, value in figures.items()],
        )
        for name, curve in metrics.get("curves", {}).items():
            if curve:
                points = list(zip(*curve.values(), strict=True))
                few = points[:: 1 + len(points) // MAX_CURVE_POINTS]
                run.table(f"{section}/{name}_curve", list(curve), few, as_curve=True)


def users_settings() -> Any:
    """W&B's settings from its files and then the environment, as `wandb.init` will read them."""
    import wandb

    folder = Path(os.environ.get("WANDB_CONFIG_DIR") or "~/.config/wandb").expanduser()
    settings = wandb.Settings(silent=True, settings_system=str(folder / "settings"))
    settings.update_from_system_settings()
    try:
        settings.update_from_env_vars(dict(os.environ))
    except (ValueError, wandb.Error) as error:
        raise NodeScoutError(f"A WANDB_ variable is wrong: {' '.join(str(error).split())}") from None
    return settings


def logged_in() -> bool:
    """Whether W&B would find a login for the user's server. The server is not asked."""
    settings = users_settings()
    if settings.api_key or os.environ.get("WANDB_IDENTITY_TOKEN_FILE"):
        return True
    # A netrc's `default` entry answers for every host. W&B would send it, but it is no wish to go online.
    return _netrc_key(settings.base_url) not in (None, _netrc_key("https://any-other-host.invalid"))


def _netrc_key(server: str) -> str | None:
    from wandb.errors import AuthenticationError
    from wandb.sdk.lib.wbauth import read_netrc_auth

    try:
        return read_netrc_auth(host=server)
    except AuthenticationError:  # the password is not a W&B key
        return None
