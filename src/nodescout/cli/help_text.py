"""A command's `--help`: its examples, its groups, and its options with their comments from conf/.

Hydra's own help lists the options too, but drops the comments that say what they mean.
"""

import re
from argparse import ArgumentParser
from collections.abc import Iterator
from pathlib import Path

from hydra import compose, initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from nodescout.cli.arguments import quoted

OPTION_LINE = re.compile(r"(?P<indent> *)(?P<name>\w+):.*?(?:  # (?P<comment>.*))?")
GROUPS_TITLE = "Groups, with the present choice first. Add another beside --help, to see its options.\n"
OPTIONS_TITLE = "Options. Set any as key=value, or as section.key=value.\n"


def help_text(conf: Path, command: str, arguments: list[str]) -> str:
    """The options are those of the groups that `arguments` choose, with any values that they set."""
    overrides = _overrides(arguments)
    comments: dict[str, str] = {}
    with initialize_config_dir(str(conf), version_base="1.3"):
        config = compose(command, overrides, return_hydra_config=True)
        loader = GlobalHydra.instance().config_loader()
        for default in loader.compute_defaults_list(command, overrides, RunMode.RUN).defaults:
            comments |= _comments(conf / f"{default.config_path}.yaml", default.package or "")
    lines = [config.hydra.help.header]
    if groups := list(_groups(conf, config.hydra.runtime.choices)):
        lines += [GROUPS_TITLE, *groups, ""]
    return "\n".join([*lines, OPTIONS_TITLE, *_options(config, comments)])


def _overrides(arguments: list[str]) -> list[str]:
    parser = ArgumentParser(add_help=False)
    parser.add_argument("--config-dir", "-cd", type=Path)
    flags, others = parser.parse_known_args(arguments)
    overrides = [argument for argument in others if not argument.startswith("-")]
    if flags.config_dir:
        overrides.append(f"hydra.searchpath=[{quoted(str(flags.config_dir.resolve()))}]")
    return overrides


def _groups(conf: Path, chosen: DictConfig) -> Iterator[str]:
    """Each group's choices, and under them the comment that heads the chosen one's file."""
    for group, choice in sorted(chosen.items()):
        names = sorted(path.stem for path in conf.glob(f"{group!s}/*.yaml"))
        if names and not str(group).startswith("hydra/"):
            yield f"  {group!s}={choice or 'null'}  ({', '.join(name for name in names if name != choice)})"
            for line in _lines(conf / f"{group!s}/{choice}.yaml"):
                if line.startswith("# ") and not line.startswith("# @package"):
                    yield f"      {line[2:]}"


def _options(config: DictConfig, comments: dict[str, str]) -> Iterator[str]:
    options = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
    for line, key, _ in _keyed(OmegaConf.to_yaml(options).splitlines()):
        if not key.endswith("_target_"):
            yield f"  {line:30}  # {comments[key]}" if key in comments else f"  {line}"


def _comments(path: Path, package: str) -> dict[str, str]:
    """The comment after each option of a config file, by the option's whole dotted key."""
    return {f"{package}.{key}".lstrip("."): comment for _, key, comment in _keyed(_lines(path)) if comment}


def _lines(path: Path) -> list[str]:
    """None for a file that is not in conf/, but is Hydra's or the user's."""
    return path.read_text(encoding="utf-8").splitlines() if path.is_file() else []


def _keyed(lines: list[str]) -> Iterator[tuple[str, str, str | None]]:
    """Each line of YAML that is indented by twos, with its dotted key if it has one, and its comment."""
    names: list[str] = []
    for line in lines:
        if option := OPTION_LINE.fullmatch(line):
            names[len(option["indent"]) // 2 :] = [option["name"]]
            yield line, ".".join(names), option["comment"]
        else:
            yield line, "", None
