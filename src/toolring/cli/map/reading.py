"""Read a CSV or JSON Lines file, as people and spreadsheets save them."""

import csv
import difflib
import io
import itertools
import json
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..._util.jsontext import clean, shorten
from ...errors import ConfigError
from ...toolbox.files.text import encoding_of

JSON_LINES = (".jsonl", ".ndjson", ".json")
SEPARATORS = ",;\t|"
SEPARATOR_LINE = re.compile(r'"?sep=(.)"?\s*?\n')  # Excel's way to name the separator.
MOST_BYTES = 500_000_000
HEADER_ROWS = 30  # The header is among the first so many rows.
WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


class Number(str):
    """A JSON number as it was written, so that 1.10 and a long id keep every digit."""

    __slots__ = ()


@dataclass(frozen=True, slots=True)
class Row:
    line: int
    cells: list[Any]  # One for each column.
    wanted: dict[str, str]  # The cells that were asked for, as text, by the name that they were asked for by.
    source: str = ""  # In JSON Lines, the line as it was written.


@dataclass(frozen=True)
class Table:
    columns: list[str]
    rows: list[Row]
    separator: str | None  # None: JSON Lines.
    suffix: str = ""  # Of its file's name.


def read_table(path: Path, encoding: str | None, wanted: Sequence[str]) -> Table:
    """Empty rows, and those above the header, are left out."""
    try:
        text = _text_of(path, encoding)
        is_json = path.suffix.lower() in JSON_LINES or (path.suffix.lower() != ".csv" and text.lstrip()[:1] == "{")
        table = _json_lines(text, wanted) if is_json else _csv(text, wanted)
        if not table.rows:
            raise ConfigError("It has no rows under its header.")
        return replace(table, suffix=path.suffix.lower())
    except ConfigError as error:
        raise ConfigError(f"{path}: {error}") from None


def _text_of(path: Path, encoding: str | None) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MOST_BYTES + 1)
        if len(data) > MOST_BYTES:
            raise ConfigError(f"It is over {MOST_BYTES // 10**6} MB. Split it, and give each part an --id.")
        if data.startswith(WORKBOOKS):
            raise ConfigError("It is a workbook or an archive. Save the sheet as CSV UTF-8.")
        text = data.decode(encoding or encoding_of(data)).lstrip("\ufeff")
    except OSError as error:
        raise ConfigError(f"It cannot be read: {error.strerror}.") from None
    except LookupError:
        raise ConfigError(f"There is no encoding called {encoding!r}.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        cure = "Save it as CSV UTF-8, or give its --encoding, such as cp1252 for Excel in Western Europe and America."
        raise ConfigError(f"Line {line} is not {error.encoding.upper()}. {cure}") from None
    if "\0" in text:
        raise ConfigError("It is not text, or is UTF-16 with no mark. Save it as CSV UTF-8, or give its --encoding.")
    if not text.strip():
        raise ConfigError("It is empty.")
    return text.removesuffix("\x1a")  # DOS ended a file with this.


def _plain(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def _places(name: str, columns: Sequence[str]) -> list[int]:
    """Letter case and spacing count only where they tell two columns apart."""
    exact = [at for at, column in enumerate(columns) if column.strip() == name]
    return exact or [at for at, column in enumerate(columns) if _plain(column) == _plain(name)]


def _place_of(name: str, columns: Sequence[str]) -> int:
    if len(places := _places(name, columns)) == 1:
        return places[0]
    if places:
        raise ConfigError(f"{len(places)} columns are called {name!r}. Rename all but one.")
    names = [column.strip() for column in columns if column.strip()]
    hint = "".join(f" Did you mean {near!r}?" for near in difflib.get_close_matches(name, names, 1))
    if re.search("[\"':]", name):
        hint = " For a brace itself in --prompt, write {{ or }}."
    raise ConfigError(f"There is no column {name!r:.80}. It has {shorten(', '.join(map(repr, names)), 500)}.{hint}")


def _in_prompt(value: Any) -> str:
    text = "" if value is None else value if isinstance(value, str) else as_json(value)
    return clean(re.sub(r"\r\n?", "\n", text).strip())


def as_json(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{as_json(name)}: {as_json(member)}" for name, member in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(as_json, value))}]"
    return str(value) if isinstance(value, Number) else clean(json.dumps(value, ensure_ascii=False))


def _json_lines(text: str, wanted: Sequence[str]) -> Table:
    records: list[tuple[int, str, dict[str, Any]]] = []
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        if line := line.strip():
            try:
                record = json.loads(line, parse_float=Number, parse_int=Number, parse_constant=Number)
                as_json(record)  # Too deep a value is refused now, and not when the answers are written.
            except (ValueError, RecursionError):
                record = None
            if not isinstance(record, dict):
                raise ConfigError(f"Line {number} is not a JSON object. JSON Lines has one whole object on each line.")
            records.append((number, line, record))
    columns = list(dict.fromkeys(name for *_, record in records for name in record))
    names = {name: columns[_place_of(name, columns)] for name in wanted}
    rows = []
    for number, line, record in records:
        if missing := [column for column in names.values() if column not in record]:
            raise ConfigError(f"Line {number} has no {missing[0]!r}. If it has no value, give it null.")
        cells = {name: _in_prompt(record[column]) for name, column in names.items()}
        rows.append(Row(number, [record.get(column) for column in columns], cells, line))
    return Table(columns, rows, None)


Record = tuple[int, list[str]]  # The line on which it begins, and its cells.


def _records(text: str, separator: str, strict: bool = True) -> Iterator[Record]:
    reader, line = csv.reader(io.StringIO(text, newline=""), delimiter=separator, strict=strict), 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error:
        raise ConfigError(f'A quote on line {line} is not closed where its cell ends. Inside one, write "".') from None


def _filled(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _header(text: str, separators: str, wanted: Sequence[str]) -> tuple[str, Record]:
    """The first row that has the most of the wanted columns. One with one cell may be a title, so it comes last."""
    candidates = []
    for separator in separators:
        records = list(itertools.islice(_records(text, separator, strict=False), HEADER_ROWS))
        for at, (line, cells) in enumerate(records):
            found = sum(bool(_places(name, cells)) for name in wanted)
            holds_the_rest = all(not _filled(later[len(cells) :]) for _, later in records[at + 1 :])
            candidates.append(((found, _filled(cells) > 1, -line, _filled(cells), holds_the_rest), separator, cells))
    if not candidates:
        raise ConfigError("It is empty.")
    rank, separator, cells = max(candidates, key=lambda candidate: candidate[0])
    return separator, (-rank[2], cells)


def _csv(text: str, wanted: Sequence[str]) -> Table:
    csv.field_size_limit(MOST_BYTES)
    if named := SEPARATOR_LINE.match(text):
        text = "\n" + text[named.end() :]
    separator, (header_line, columns) = _header(text, named[1] if named else SEPARATORS, wanted)
    places = {name: _place_of(name, columns) for name in wanted}
    rows = []
    for line, cells in _records(text, separator):
        if line <= header_line or (cells == columns and len(cells) > 1):  # Joined files repeat their header.
            continue
        if _filled(cells[len(columns) :]):
            raise ConfigError(
                f"Line {line} has {len(cells)} cells, and the header on line {header_line} has {len(columns)}."
                f" A cell that holds {separator!r} must stand in quotes, with no space before them."
            )
        cells = (cells + [""] * len(columns))[: len(columns)]
        rows.append(Row(line, cells, {name: _in_prompt(cells[at]) for name, at in places.items()}))
    return Table(columns, rows, separator)
