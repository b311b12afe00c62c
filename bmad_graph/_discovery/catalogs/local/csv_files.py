"""CSV files as people save them, made fit for DuckDB.

Left to guess, DuckDB skips rows or merges columns to make a file fit, and reads no Windows code page.
"""

import csv
import io
import json
import re
import uuid
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from bmad_graph._discovery.catalogs.stamps import digest, stamp

MAX_CELL_CHARACTERS = 2_000_000
SAMPLE_LINES = 200

_DELIMITERS = ",;\t|"
_DELIMITER_HINT = re.compile(r'"?sep=(.)"?\s*')
# Not 1,234, which may be a thousand and more.
_DECIMAL_COMMA = re.compile(r"-?(0,\d+|\d{4,},\d+|\d+,(\d\d?|\d{4,}))")


class CsvFault(Exception):
    """Its text names the cause and the next step, and quotes no cell."""


@dataclass(frozen=True)
class CleanCsv:
    """UTF-8, with the header first and every row as wide as it."""

    path: Path
    delimiter: str
    has_decimal_commas: bool


def clean_csv(path: Path, copies: Path) -> CleanCsv:
    """The file itself where it is clean, or else a copy in `copies`."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    with path.open("rb") as file:
        encoding = json.detect_encoding(file.read(4))
    try:
        try:
            return _clean(path, encoding, copies)
        except UnicodeError:
            if encoding != "utf-8":
                raise
            return _clean(path, "cp1252", copies)
    except UnicodeError as error:
        raise CsvFault(f"{path.name} is not text in a known encoding. Save it as UTF-8.") from error


def _clean(path: Path, encoding: str, copies: Path) -> CleanCsv:
    sheet = _Sheet(path, encoding)
    owner, version = digest(str(path)), digest(stamp([path]) + encoding)
    # Folders such as year=2026 hold a column's value.
    copy = Path(copies, f"{owner}-{version}", *(part for part in path.parent.parts if "=" in part), "rows.csv")
    if copy.exists():
        return CleanCsv(copy, sheet.delimiter, sheet.has_decimal_commas)
    for _ in sheet.rows():
        if not sheet.is_clean:
            break
    if sheet.is_clean:
        return CleanCsv(path, sheet.delimiter, sheet.has_decimal_commas)
    for outdated in copies.glob(f"{owner}-*/**/rows.csv"):
        if outdated != copy:
            outdated.unlink(missing_ok=True)
    copy.parent.mkdir(parents=True, exist_ok=True)
    scratch = copy.with_name(f".{uuid.uuid4().hex[:12]}.tmp")
    try:
        with scratch.open("x", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter=sheet.delimiter, lineterminator="\n").writerows(sheet.rows())
        return CleanCsv(scratch.replace(copy), sheet.delimiter, sheet.has_decimal_commas)
    finally:
        scratch.unlink(missing_ok=True)


class _Sheet:
    def __init__(self, path: Path, encoding: str) -> None:
        self._path, self._encoding = path, encoding
        with path.open(encoding=encoding) as file:
            sample = file.read(MAX_CELL_CHARACTERS)
        if "\0" in sample or sample.startswith("PK\3\4"):
            raise CsvFault(f"{path.name} is not text. Save it as CSV in UTF-8.")
        hint = _DELIMITER_HINT.fullmatch(sample.partition("\n")[0])
        self.delimiter = hint[1] if hint else max(_DELIMITERS, key=lambda each: _fit(_first_rows(sample, each)))
        rows = _first_rows(sample, self.delimiter)
        if hint:
            rows[0] = []
        widths = [len(_trimmed(row)) for row in rows]
        if not any(widths):
            raise CsvFault(f"{path.name} is empty. Give it a header line.")
        # A title is one cell, or a label and its value, above a wider table.
        filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
        usual = Counter(count for count in filled if count).most_common(1)[0][0]
        least = 3 if usual > 4 else min(usual, 2)
        self._header_at = next(at for at, count in enumerate(filled) if count >= least)
        self._width = widths[self._header_at]
        self._is_spaced = f"{self.delimiter} " in sample.split("\n", self._header_at + 1)[self._header_at]
        self.is_clean = encoding.startswith("utf-8") and not self._header_at and not self._is_spaced
        cells = (cell for row in rows for cell in row)
        self.has_decimal_commas = self.delimiter != "," and any(map(_DECIMAL_COMMA.fullmatch, cells))

    def rows(self) -> Iterator[list[str]]:
        """The header, then the rows. Reading them all settles `is_clean`."""
        with self._path.open(encoding=self._encoding) as file:
            reader = csv.reader(file, delimiter=self.delimiter, skipinitialspace=self._is_spaced, strict=True)
            try:
                for row in islice(reader, self._header_at, None):
                    is_blank = not "".join(row).strip()
                    if len(row) != self._width or is_blank:
                        self.is_clean = False
                        row = self._fitted(row, reader.line_num)
                    if not is_blank:
                        yield row
            except csv.Error as error:
                raise CsvFault(f"{self._path.name}, line {reader.line_num}: {error}. Check its quotes.") from error
            if file.newlines not in (None, "\n", "\r\n"):
                self.is_clean = False

    def _fitted(self, row: list[str], line: int) -> list[str]:
        if (width := len(_trimmed(row))) > self._width:
            raise CsvFault(
                f"{self._path.name}, line {line}: it has {width} cells, and the header {self._width}. "
                f"Name every column, and quote cells that hold {self.delimiter!r}."
            )
        return row[: self._width] + [""] * (self._width - len(row))


def _first_rows(sample: str, delimiter: str) -> list[list[str]]:
    return list(islice(csv.reader(io.StringIO(sample), delimiter=delimiter, skipinitialspace=True), SAMPLE_LINES))


def _fit(rows: list[list[str]]) -> tuple[int, int]:
    """How many rows agree on a width of several cells, and that width."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if 2 * widths.total() <= sum(1 for row in rows if row):
        return 0, 0
    return max((count, width) for width, count in widths.items())


def _trimmed(row: list[str]) -> list[str]:
    end = len(row)
    while end and not row[end - 1].strip():
        end -= 1
    return row[:end]
