"""Quotes paths for Hydra's override grammar, and puts Hydra's errors in plain words."""

import re
from pathlib import Path
from typing import Any

from hydra import compose, initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import MissingConfigException, OverrideParseException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue

PATH_KEYS = frozenset(
    {
        "slide",
        "slides",
        "weights",
        "scout",
        "out",
        "cache",
        "resume",
        "results",
        "predictions",
        "annotations",
        "reference",
        "runs",
        "source",
    }
    | {"data.root", "data.url", "tissue.path", "data.path", "data.cache", "data.camelyon16"}
    | {"data.results", "data.slides"}
)


def quote_paths(arguments: list[str]) -> list[str]:
    """Quotes each path, so that Hydra takes it as typed.

    In a sweep, commas separate paths, unless the whole is a path that exists.
    """
    sweep = bool({"-m", "--multirun"} & set(arguments))
    result = []
    for argument in arguments:
        key, equals, value = argument.partition("=")
        already_quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "'\""
        if equals and key in PATH_KEYS and value not in ("", "null") and not already_quoted:
            paths = value.split(",") if sweep and not Path(value).exists() else [value]
            argument = f"{key}={','.join(map(quoted, paths))}"
        result.append(argument)
    return result


def explain(error: Exception, conf: Path, command: str, arguments: list[str]) -> str:
    """Hydra's error as one line, with the valid choices where there are some."""
    message = str(error).strip()
    if isinstance(error, MissingMandatoryValue):
        return f"Pass {error.full_key}=. See --help for examples."
    if "submitit" in message:
        return "That launcher needs the slurm extra: pip install '.[slurm]' in NodeScout's folder."
    if isinstance(error, MissingConfigException) and error.options:
        group, _, name = str(error.missing_cfg_file).rpartition("/")
        return f"There is no {group}={name}. Choose from {', '.join(error.options)}."
    if message.startswith("In 'experiment/"):
        return f"That experiment is for training, not for {command}."
    if unknown := re.match(r"Could not override '([^']+)'", message):
        options = ", ".join(_options_beside(unknown[1], conf, command, arguments))
        return f"{command} has no option {unknown[1]}=. Choose from {options}."
    if isinstance(error, OverrideParseException):
        return f"{error.override!r} cannot be read. Options are key=value; see --help for examples."
    key = getattr(error, "full_key", None)
    return f"{key + ': ' if key else ''}{message.splitlines()[0]}"


def _options_beside(key: str, conf: Path, command: str, arguments: list[str]) -> list[str]:
    parent = key.rpartition(".")[0]
    GlobalHydra.instance().clear()
    choice = [argument for argument in arguments if re.fullmatch(rf"{re.escape(parent)}=\w+", argument)]
    with initialize_config_dir(str(conf), version_base="1.3"):
        config = compose(command, choice if (conf / parent).is_dir() else [])
    section = OmegaConf.select(config, parent)
    names = (
        [f"{parent}.{name!s}" for name in section]
        if parent and isinstance(section, DictConfig)
        else list(config)
    )
    return [str(name) for name in names if not str(name).endswith("_target_")]


def literal(value: Any) -> Any:
    """Escapes the text in a value, which a config would otherwise interpolate wherever it holds `${`."""
    if isinstance(value, dict):
        return {key: literal(item) for key, item in value.items()}
    if isinstance(value, list):
        return [literal(item) for item in value]
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", value) if isinstance(value, str) else value


def quoted(path: str) -> str:
    """Text as a value in Hydra's grammar."""
    expanded = str(Path(path).expanduser()) if path.startswith("~") else path
    return QuotedString(literal(expanded), Quote.single).with_quotes()
