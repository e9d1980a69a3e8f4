"""Compares the runs in a folder in one table and one plot, with mean and SD over seeds, folds and sites.

It joins every metrics.json below the folder, and each evaluation goes with the run that trained its model.
Figures share a column only if they were measured on the same slides or tiles, with the same `patches` and
`tissue` settings for patch figures. Other data gets a column of its own, as in `valid/auc [B]`.
"""

import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from nodescout.core.errors import require
from nodescout.core.files import PathLike
from nodescout.core.tables import write_table
from nodescout.evaluation.run_figures import FIGURES, RunFigures, read_runs
from nodescout.reports.plots.comparison import plot_comparison

SEPARATE_DATA = "Columns with different letters were measured on different data or splits."

Column = tuple[str, frozenset[str]]  # a figure's name, and all the data that it was measured on


@dataclass(frozen=True)
class Row:
    """The repeats of one experiment."""

    runs: Sequence[RunFigures]

    @property
    def name(self) -> str:
        """What the runs' names have in common."""
        if len(self.runs) == 1:
            return self.runs[0].name
        words = [run.name.split(",") for run in self.runs]
        return ",".join(word for word in words[0] if all(word in each for each in words)) or "defaults"

    @property
    def folders(self) -> str:
        notes = dict.fromkeys(note for run in self.runs for note in run.notes)
        return "; ".join([", ".join(" + ".join(run.folders) for run in self.runs), *notes])

    def cells(self) -> dict[Column, list[float]]:
        """Each figure's values. Runs with one split but other data are never averaged."""
        cells: dict[Column, list[float]] = defaultdict(list)
        for name in FIGURES:
            found = [(run.split, run.figures[name]) for run in self.runs if name in run.figures]
            data_of_splits = {(split, figure.data) for split, figure in found}
            is_consistent = len(data_of_splits) == len({split for split, _ in found})
            all_data = frozenset(data for _, data in data_of_splits)
            for _, figure in found:
                cells[name, all_data if is_consistent else frozenset([figure.data])].append(figure.value)
        return cells


def compare_runs(runs: PathLike, out: PathLike) -> str:
    """Writes `comparison.csv` and `.png`, and each run's own figures in `runs.csv`. Returns the table."""
    found = read_runs(Path(runs))
    require(
        any(run.figures for run in found),
        f"The runs in {runs} have no figures to compare. Evaluate them first.",
    )
    _write(Path(out, "runs.csv"), [Row([run]) for run in found])
    rows = _repeats(found)
    _write(Path(out, "comparison.csv"), rows)

    # An SD over the slides of one run would be mistaken for the SD over runs.
    columns = {title: values for title, values in _columns(rows).items() if "_sd" not in title}
    names = Counter(row.name for row in rows)
    labels = [row.name if names[row.name] == 1 else f"{row.name} ({row.folders})" for row in rows]
    plot_comparison(Path(out, "comparison.png"), labels, columns)
    lines = [["run", "folders", *columns]] + [
        [row.name, row.folders, *(_in_words(values[at], len(row.runs)) for values in columns.values())]
        for at, row in enumerate(rows)
    ]
    return _as_text(lines) + (f"\n{SEPARATE_DATA}" if any("[" in title for title in columns) else "")


def _repeats(runs: Sequence[RunFigures]) -> list[Row]:
    """A run with the very same seed and split again is no repeat, so it starts another row."""
    groups: dict[Any, list[RunFigures]] = defaultdict(list)
    seen: Counter[Any] = Counter()
    for run in runs:
        # A repeat that was never run on slides has no method, and goes with the first that was.
        like = next((each for each in (run, *runs) if each.variant == run.variant and each.method), run)
        experiment = run.variant, like.method, like.notes
        groups[experiment, seen[experiment, run.seed, run.split]].append(run)
        seen[experiment, run.seed, run.split] += 1
    return [Row(group) for group in groups.values()]


def _columns(rows: Sequence[Row]) -> dict[str, list[list[float]]]:
    """Each row's values under each title. A figure gets a lettered column for each set of data."""
    cells = [row.cells() for row in rows]
    columns = list(dict.fromkeys(column for each in cells for column in each))
    counts = Counter(name for name, _ in columns)
    lettered = list(dict.fromkeys(data for name, data in columns if counts[name] > 1))
    titles = {}
    for name, data in sorted(columns, key=lambda column: FIGURES.index(column[0])):
        titles[name, data] = f"{name} [{_letters(lettered.index(data))}]" if counts[name] > 1 else name
    return {title: [each.get(column, []) for each in cells] for column, title in titles.items()}


def _letters(number: int) -> str:
    rounds, letter = divmod(number, len(ascii_uppercase))
    return ascii_uppercase[letter] + (str(rounds + 1) if rounds else "")


def _write(path: Path, rows: Sequence[Row]) -> None:
    """Where there are repeats, each figure is their mean, and is followed by their SD and their number."""
    has_repeats = any(len(row.runs) > 1 for row in rows)
    table: dict[str, list[Any]] = {
        "run": [row.name for row in rows],
        "folders": [row.folders for row in rows],
    }
    for title, cells in _columns(rows).items():
        if has_repeats and "_sd" in title:
            continue
        table[title] = [round(statistics.fmean(values), 4) if values else None for values in cells]
        if has_repeats:
            table[f"{title} SD"] = [
                round(statistics.stdev(each), 4) if len(each) > 1 else None for each in cells
            ]
            table[f"{title} n"] = [len(values) or None for values in cells]
    write_table(path, list(table), zip(*table.values(), strict=True))


def _in_words(values: Sequence[float], runs: int) -> str:
    if not values:
        return ""
    spread = f" ± {statistics.stdev(values):.4f}" if len(values) > 1 else ""
    return f"{round(statistics.fmean(values), 4):g}{spread}" + (f" (n={len(values)})" if runs > 1 else "")


def _as_text(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
