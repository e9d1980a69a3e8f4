"""Reads the manual's code blocks: its commands as a shell passes them on, its tables and its programs."""

import re
import shutil
import subprocess
from pathlib import Path

from support import CHECKOUT

PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
# No program is on the path, so bash hands each command to this function, with its words expanded.
PRINT_COMMANDS = """set -eu
command_not_found_handle() { printf '%s\\t' "$@"; printf '\\n'; }
export() { command_not_found_handle export "$@"; }
"""


def blocks(page: Path, language):
    return [text for kind, text in BLOCK.findall(page.read_text(encoding="utf-8")) if kind == language]


def commands(page: Path):
    """The words of each command, with bash's own quoting and continued lines."""
    script = PRINT_COMMANDS + "".join(blocks(page, "sh"))
    bash = [shutil.which("bash"), "--norc", "-c", script]
    printed = subprocess.run(bash, env={"PATH": "/nonexistent"}, capture_output=True, text=True, check=True)
    return [line.split("\t")[:-1] for line in printed.stdout.splitlines()]


def tables(page: Path):
    """Each CSV block, by the file name that the text gave last before it."""
    text = page.read_text(encoding="utf-8")
    return {
        re.findall(r"`(\w+\.csv)`", text[: block.start()])[-1]: block[2]
        for block in BLOCK.finditer(text)
        if block[1] == "csv"
    }


def anchors(page: Path):
    """What GitHub makes of each heading."""
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text(encoding="utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
