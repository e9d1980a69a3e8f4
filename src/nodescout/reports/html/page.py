"""Renders a template into one HTML file that needs nothing else."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nodescout.core.files import AS_TEXT
from nodescout.reports import wording
from nodescout.version import __version__

if TYPE_CHECKING:
    import jinja2

TEMPLATES = Path(__file__).with_name("templates")


def write_page(path: Path, template: str, **values: Any) -> None:
    """`path` lies in a draft of `writing_together`, which makes the writing atomic."""
    path.write_text(render(template, **values), **AS_TEXT)


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


def load_templates() -> None:
    """Compiles the templates of a slide's report, which takes 0.1 s, ahead of their first use."""
    for name in "page.html", "report.html":
        _environment().get_template(name)


@cache
def _environment() -> jinja2.Environment:
    import jinja2  # commands that write no page should not wait for it

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        auto_reload=False,
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        wording=wording,
        version=__version__,
        source_of=cache(lambda name: (TEMPLATES / name).read_text(encoding="utf-8")),
    )
    environment.filters.update(amount=wording.amount, probability=wording.probability, count="{:,}".format)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment
