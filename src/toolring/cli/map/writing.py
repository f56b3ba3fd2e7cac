"""Write a table's rows back, each with the cells that its job adds."""

import contextlib
import csv
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TextIO

from ..._util.disk import draft_name
from ..._util.jsontext import clean
from ...errors import ConfigError
from .reading import JSON_LINES, Number, Row, Table, as_json

# A spreadsheet runs a cell that begins so, also with the wide forms of the signs. A plain number is safe.
FORMULA = re.compile(r"[\t\r]|[\s\x00-\x1f\ufeff]*[=+\-@\uff1d\uff0b\uff0d\uff20]")
PLAIN_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?")

Answered = Iterable[tuple[Row, list[Any]]]


def require_writable(out: Path, kept: Iterable[str | Path]) -> None:
    """Before anything is paid for. `kept` are the files that the command reads."""
    if out.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise ConfigError(f"--out {out}: the output is CSV or JSON Lines. Name it .csv, .tsv or .jsonl.")
    for path in map(Path, kept):
        with contextlib.suppress(OSError):
            if out.resolve() == path.resolve() or out.samefile(path):
                raise ConfigError(f"--out {out} would overwrite {path}, which this command reads. Name another file.")
    with _explained(out):
        if out.exists() and not (out.is_file() and os.access(out, os.W_OK)):
            raise ConfigError(f"--out {out} is not a file that can be written.")
        (draft := out.resolve().with_name(draft_name())).touch()
        draft.unlink()


def free_names(wanted: Iterable[str], taken: Iterable[str]) -> list[str]:
    """A name that is taken gets a number, so that no column of the user's is replaced."""
    used, names = {name.strip().casefold() for name in taken}, []
    for name in wanted:
        free, number = name, 1
        while free.strip().casefold() in used:
            free = f"{name}_{(number := number + 1)}"
        used.add(free.strip().casefold())
        names.append(free)
    return names


def write_table(out: Path, table: Table, added: Sequence[str], rows: Answered) -> None:
    """The file is replaced whole or not at all. Its name says which form it has, or else it has the input's."""
    suffix, target = out.suffix.lower(), out.resolve()
    # A spreadsheet splits a .csv at commas or semicolons. In a file with tabs, a formula could follow a model's comma.
    in_csv = table.separator if table.suffix == ".csv" or table.separator == ";" else None
    separator = {".csv": in_csv or ",", ".tsv": "\t"}.get(suffix, table.separator)
    is_json = suffix in JSON_LINES or separator is None
    draft = target.with_name(draft_name())
    with _explained(out, " The answers are stored: run the same command again."):
        try:
            with draft.open("x", encoding="utf-8", newline="") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                if is_json:
                    file.writelines(_json_lines(table, added, rows))
                else:
                    _write_csv(file, table, added, rows, separator or ",")
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


@contextlib.contextmanager
def _explained(out: Path, advice: str = "") -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ConfigError(f"Cannot write {out}: {error.strerror}.{advice}") from None


def _json_lines(table: Table, added: Sequence[str], rows: Answered) -> Iterator[str]:
    columns = free_names(table.columns, added)
    for row, cells in rows:
        own = row.source or as_json(dict(zip(columns, row.cells, strict=True)))
        yield f"{own[:-1].rstrip()}, {as_json(dict(zip(added, cells, strict=True)))[1:]}\n"


def _write_csv(file: TextIO, table: Table, added: Sequence[str], rows: Answered, separator: str) -> None:
    def own(cells: Sequence[Any]) -> Iterable[str]:
        """The cells of a CSV file stay as they were. Text from JSON Lines stays text."""
        return cells if table.separator else map(_as_cell, cells)

    lines = [
        [*own(table.columns), *map(_as_cell, added)],
        *([*own(row.cells), *map(_as_cell, new)] for row, new in rows),
    ]
    if not all(cell.isascii() for line in lines for cell in line):
        file.write("\ufeff")  # Without this mark, Excel reads UTF-8 wrongly.
    csv.writer(file, delimiter=separator).writerows(lines)


def _as_cell(value: Any) -> str:
    if isinstance(value, str) and not isinstance(value, Number):
        return "'" * _is_formula(value) + clean(value).replace("\0", "\ufffd")
    return "" if value is None else as_json(value)


def _is_formula(text: str) -> bool:
    return bool(FORMULA.match(text)) and not PLAIN_NUMBER.fullmatch(text)
