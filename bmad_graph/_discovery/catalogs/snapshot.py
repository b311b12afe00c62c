"""Catalog snapshots: JSON Lines, one table a line."""

import hashlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, StringConstraints, ValidationError

from bmad_graph._discovery.catalogs.source import Catalog
from bmad_graph._discovery.tables import Column, Table, one_line
from bmad_graph._errors import InputError
from bmad_graph._text.files import read_text

MAX_SNAPSHOT_BYTES = 500_000_000
_FORM = '{"catalog": "main", "schema": "erp", "name": "vendor", "columns": [{"name": "id", "type": "bigint"}]}'

_Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class _ColumnRecord(BaseModel):
    name: _Name
    type: str | None = None
    comment: str | None = None


class _TableRecord(BaseModel):
    catalog: _Name
    schema_name: _Name = Field(alias="schema")
    name: _Name
    comment: str | None = None
    columns: list[_ColumnRecord]


class Snapshot(Catalog):
    """A catalog source. The file is read once, so its fingerprint and its tables agree even if it is replaced."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._text = read_text(path, MAX_SNAPSHOT_BYTES)

    def fingerprint(self) -> str:
        return hashlib.sha256(self._text.encode(errors="replace")).hexdigest()

    def check(self) -> None:
        """Raise InputError at the first fault."""
        for _ in self._records():
            pass

    def tables(self) -> Iterator[Table]:
        for full_name, record in self._records():
            columns = tuple(Column(c.name, one_line(c.type), one_line(c.comment)) for c in record.columns)
            yield Table(full_name, one_line(record.comment), columns)

    def _records(self) -> Iterator[tuple[str, _TableRecord]]:
        seen: dict[str, tuple[int, int]] = {}
        # Not splitlines(): it would copy the whole text, and also break at separators that JSON allows in strings.
        for number, match in enumerate(re.finditer(r"^.*", self._text, re.MULTILINE), start=1):
            line = match[0].strip().removeprefix("\ufeff")  # Joined files keep their byte order marks.
            if not line:
                continue
            record = self._parse(line, number)
            full_name = f"{record.catalog}.{record.schema_name}.{record.name}"
            first_number, first_hash = seen.setdefault(full_name, (number, hash(line)))
            if first_hash != hash(line):
                raise self._fault(number, f"{full_name} differs from line {first_number}. Keep one of the two lines.")
            if first_number == number:
                yield full_name, record
        if not seen:
            raise InputError("invalid_catalog", f"{self._path} holds no tables. Write one a line, such as {_FORM}")

    def _parse(self, line: str, number: int) -> _TableRecord:
        try:
            return _TableRecord.model_validate_json(line)
        except ValidationError as error:
            raise self._fault(number, f"{_cause(error)}. Write one whole table a line, such as {_FORM}") from error

    def _fault(self, number: int, message: str) -> InputError:
        return InputError("invalid_catalog", f"{self._path}, line {number}: {message}")


def _cause(error: ValidationError) -> str:
    fault = error.errors()[0]
    field = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in fault["loc"]).lstrip(".")
    if fault["type"] == "missing":
        return f'"{field}" is missing'
    # The parser was given one line, so its own line number is always 1.
    reason = fault["msg"].replace("at line 1 column", "at column")
    return f'"{field}" is wrong ({reason})' if field else reason
