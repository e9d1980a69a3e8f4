"""CSV tables, read as people and spreadsheets save them, and written so that text stays text."""

from __future__ import annotations

import csv
import io
import logging
import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress, islice
from pathlib import Path

from nodescout.core.errors import NodeScoutError, require
from nodescout.core.files import AS_TEXT, PathLike, atomic
from nodescout.core.headings import Columns, column_positions, plain_heading, resembles

log = logging.getLogger(__name__)

MAX_ROWS = 1_000_000
MAX_COLUMNS = 16_384  # as in Excel
MAX_CELLS = 20_000_000
MAX_LINE_CHARACTERS = 1_000_000
MAX_BYTES = 100_000_000
HEADER_WITHIN_LINES = 50
DELIMITERS = "\t;,"  # commas last, since they also occur inside the numbers of the other two

_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_DECIMAL_COMMA = re.compile(r"[+-]?\d+,\d+")
_FORMULA = re.compile(r"(?![+-][\d.]+([eE][+-]?\d+)?$)'*\s*[=+\-@]")  # a signed number is not one


@dataclass(frozen=True, slots=True)
class Row:
    """One line of data, by canonical column name."""

    path: Path
    line: int
    cells: Mapping[str, str]
    decimal_mark: str  # the one that the rest of the table uses

    def __getitem__(self, name: str) -> str:
        return self.cells.get(name, "")

    def number(self, name: str) -> float:
        text = self[name]
        grouped = _MAYBE_THOUSANDS.fullmatch(text)
        if grouped and grouped[1] != self.decimal_mark:
            whole, fraction = text.replace(grouped[1], ""), text.replace(".", ",") + "0"
            raise self.error(f"{name} {text!r} can be read two ways. Write it as {whole} or {fraction}.")
        try:
            value = float(text.replace(",", "."))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise self.error(f"{name} is {text!r}. Write a plain number, such as 1234.5.")
        return value

    def error(self, message: str) -> NodeScoutError:
        return _error(self.path, self.line, message)


@dataclass(frozen=True)
class Table:
    """A table's rows, and what became of its columns."""

    path: Path
    rows: list[Row]
    header_line: int | None
    headings: Mapping[str, str]  # of the known columns that hold values, by canonical name
    other_headings: Sequence[str]  # of the other columns that hold values

    def refuse_near_misses(self, hints: Columns) -> None:
        """Refuses an unknown heading that looks like that of a column which the table lacks.

        `hints` gives the words that suggest each column whose loss would change the result.
        """
        for heading in self.other_headings:
            for name, words in hints.items():
                if name not in self.headings and resembles(heading, words):
                    raise _error(
                        self.path,
                        self.header_line or 1,
                        f"the column {heading!r} may be the {name}, which would change the result. "
                        f"If it is, head it {name!r}. If not, remove it or give it another heading.",
                    )

    def log_columns(self, wanted: Collection[str]) -> None:
        """Says which columns are used, and which are not. `wanted` names those that the caller reads."""
        if self.header_line is None:
            return
        used, unused = [], [*self.other_headings]
        for name, heading in self.headings.items():
            if name in wanted:
                used.append(repr(heading) if heading.casefold() == name else f"{heading!r} as {name}")
            elif heading not in map(self.headings.get, wanted):
                unused.append(heading)
        message = f"Columns used from {self.path.name}: {', '.join(used)}."
        if unused:
            log.warning("%s Not used: %s.", message, ", ".join(map(repr, unused)))
        else:
            log.info("%s", message)


def read_table(
    path: PathLike, columns: Columns, required: Sequence[str], headerless: Sequence[str] | None = None
) -> list[Row]:
    """The rows that `load_table` reads, for a table that has no optional columns to miss."""
    return load_table(path, columns, required, headerless).rows


def load_table(
    path: PathLike, columns: Columns, required: Sequence[str], headerless: Sequence[str] | None = None
) -> Table:
    """Reads the data rows. Titles above the header and empty rows are skipped, and nothing else is.

    `columns` maps each name to its other spellings, best first. `headerless` is the order of the columns
    in a file that has no header. Without it, a header is needed.
    """
    path = Path(path)
    text = _read_text(path)
    lines = _split(path, text, _delimiter(text, columns))
    named = (column_positions(cells, columns) for _, cells in lines[:HEADER_WITHIN_LINES])
    start = next((index for index, found in enumerate(named) if found.keys() >= set(required)), None)
    header_line, header = (None, []) if start is None else lines[start]
    if start is not None:
        line, titles = lines[start][0], lines[:start]
        positions, width, least = column_positions(header, columns), len(header), 0
        for name, index in positions.items():
            if [plain_heading(cell) for cell in header].count(plain_heading(header[index])) > 1:
                raise _error(path, line, f"two columns are headed {name!r}. Rename or remove one.")
        # Where a header is optional, a full row above it may be data: two files joined end to end.
        for line, cells in titles if headerless else ():
            if sum(map(bool, cells)) >= (len(required) if len(required) > 1 else max(2, len(positions))):
                raise _error(path, line, "this may be data, but it is above the header. Move or remove it.")
        lines = [(line, cells) for line, cells in lines[start + 1 :] if cells != header]
    else:
        _refuse_missing_header(path, lines, columns, required, optional=headerless is not None)
        positions = {name: index for index, name in enumerate(headerless or ())}
        width, least = len(positions), max((positions[name] + 1 for name in required), default=0)

    records = []
    for line, cells in lines:
        if len(cells) < least or any(cells[width:]):
            advice = "Put a header above the data" if start is None else "Quote values that hold a separator"
            found = f"found {len(cells)} value(s) for the {width} column(s) with {', '.join(positions)}"
            raise _error(path, line, f"{found}. {advice}, or correct the line.")
        record = {
            name: _unescape_formula(cells[index]) for name, index in positions.items() if index < len(cells)
        }
        if any("\n" in cell for cell in record.values()):
            raise _error(path, line, "a quoted value runs on into the next line. Check its quotation marks.")
        records.append((line, record))
    mark = _decimal_mark(cell for _, record in records for cell in record.values())
    rows = [Row(path, line, record, mark) for line, record in records]
    with_values = {index for _, cells in lines for index in compress(range(len(header)), cells)}
    filled = {index: header[index] or f"column {index + 1}" for index in sorted(with_values)}
    headings = {name: filled[index] for name, index in positions.items() if index in filled}
    others = [heading for index, heading in filled.items() if index not in positions.values()]
    return Table(path, rows, header_line, headings, others)


def write_table(path: PathLike, header: Sequence[str] | None, rows: Iterable[Iterable[object]]) -> None:
    """Writes a CSV, in which None is an empty cell.

    Text that a spreadsheet would run as a formula gets an apostrophe, which reading removes.
    """
    with atomic(Path(path)) as draft:
        draft_table(draft, header, rows)


def draft_table(path: Path, header: Sequence[str] | None, rows: Iterable[Iterable[object]]) -> None:
    """`write_table` for a path that is a draft already."""
    with path.open("w", newline="", **AS_TEXT) as file:
        writer = csv.writer(file, lineterminator="\n")
        if header is not None:
            writer.writerow(map(_escape_formula, header))
        writer.writerows(map(_escape_formula, row) for row in rows)


def _read_text(path: Path) -> str:
    try:
        size = path.stat().st_size
        require(size <= MAX_BYTES, f"{path} is over the limit of {MAX_BYTES // 10**6} MB for a table.")
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise NodeScoutError(f"{path} cannot be read: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        text = "\0"
    require("\0" not in text, f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.")
    require(text.count("\n") <= MAX_ROWS, f"{path} is over the limit of {MAX_ROWS:,} rows for a table.")
    # Splitting makes an object of every cell, so these are counted first.
    cells = max(map(text.count, DELIMITERS))
    require(cells <= MAX_CELLS, f"{path} is over the limit of {MAX_CELLS:,} cells for a table.")
    longest = max(map(len, text.split("\n")))
    require(
        longest <= MAX_LINE_CHARACTERS,
        f"{path} is over the limit of {MAX_LINE_CHARACTERS:,} characters for a line of a table.",
    )
    return re.sub(r"\Asep=.$", "", text, flags=re.MULTILINE)  # a note to Excel, and no row


def _delimiter(text: str, columns: Columns) -> str:
    """The delimiter that finds most known column names or, failing that, splits most lines."""
    head = [line[:10_000] for line in islice(io.StringIO(text), HEADER_WITHIN_LINES)]

    def score(delimiter: str) -> tuple[int, int]:
        rows = list(csv.reader(head, delimiter=delimiter, skipinitialspace=True))
        named = max((len(column_positions(row, columns)) for row in rows), default=0)
        return named, sum(len(row) > 1 for row in rows)

    try:
        return max(DELIMITERS, key=score)
    except csv.Error:  # splitting in earnest will name the line
        return ","


def _split(path: Path, text: str, delimiter: str) -> list[tuple[int, list[str]]]:
    """The rows that hold anything, each with the line that it starts on."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    rows, line = [], 1
    try:
        for raw in reader:
            if len(raw) > MAX_COLUMNS:
                raise _error(path, line, f"over the limit of {MAX_COLUMNS:,} columns for a table.")
            if any(raw) and any(cells := [cell.strip() for cell in raw]):
                rows.append((line, cells))
            line = reader.line_num + 1
    except csv.Error as error:
        raise _error(path, line, f"not valid CSV ({error}). Check its quotation marks.") from None
    return rows


def _refuse_missing_header(
    path: Path, lines: list[tuple[int, list[str]]], columns: Columns, required: Sequence[str], optional: bool
) -> None:
    needed = f"It needs a header with {', '.join(required)}."
    for line, cells in lines[:HEADER_WITHIN_LINES]:
        found = column_positions(cells, columns)
        if len(found) > (len(cells) / 2 if optional else 0):
            missing = next(name for name in required if name not in found)
            raise _error(
                path, line, f"no column is headed {' or '.join((missing, *columns[missing]))}. {needed}"
            )
    require(optional, f"{path} {'has no header' if lines else 'is empty'}. {needed}")


def _decimal_mark(cells: Iterable[str]) -> str:
    sure = (cell for cell in cells if "," in cell and not _MAYBE_THOUSANDS.fullmatch(cell))
    return "," if any(map(_DECIMAL_COMMA.fullmatch, sure)) else "."


def _escape_formula(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str | Path) and _FORMULA.match(str(cell)) else cell


def _unescape_formula(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell


def _error(path: Path, line: int, message: str) -> NodeScoutError:
    return NodeScoutError(f"{path}, line {line}: {message}")
