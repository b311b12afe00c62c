import json
from pathlib import Path

import pytest

from bmad_graph._discovery.catalogs import snapshot as snapshot_module
from bmad_graph._discovery.catalogs.snapshot import Snapshot
from bmad_graph._discovery.sources import check_sources
from bmad_graph._discovery.tables import Column, Table
from bmad_graph._errors import InputError

RECORD = {"catalog": "main", "schema": "erp", "name": "café", "columns": [{"name": "id", "type": "int"}]}
LINE = json.dumps(RECORD, ensure_ascii=False)
TABLE = Table("main.erp.café", "", (Column("id", "int", ""),))


def changed(**fields):
    return json.dumps({**RECORD, **fields}, ensure_ascii=False)


def refusal_of(catalogs=(), repos=()):
    with pytest.raises(InputError) as caught:
        check_sources(catalogs, repos)
    return caught.value


@pytest.mark.parametrize(
    "content",
    [
        LINE,
        f"\n  {LINE}\r\n\r\n",
        LINE.encode("utf-8-sig"),
        LINE.encode("utf-16"),
        f"{LINE}\n\ufeff{LINE}\n",
        changed(owner="finance", comment=None, note="one\u2028line"),
        changed(name=" café ", columns=[{"name": "id", "type": "int", "comment": None, "tags": ["key"]}]),
    ],
)
def test_a_snapshot_is_read_however_it_was_saved(content, write, tmp_path):
    write({"c.jsonl": content})
    assert list(Snapshot(tmp_path / "c.jsonl").tables()) == [TABLE]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (LINE[:-5], "Invalid JSON"),
        ("[" * 5000, "Invalid JSON"),
        (LINE.replace("café", r"\ud800"), "Invalid JSON"),
        ("[]", "should be an object"),
        (LINE.replace("schema", "Schema"), '"schema" is missing'),
        (changed(name=" "), '"name" is wrong'),
        (changed(columns=[{"name": "id"}, {"type": "int"}]), '"columns[1].name" is missing'),
        (changed(columns="id"), '"columns" is wrong'),
        (changed(columns=[]), "main.erp.café differs from line 1"),
    ],
    ids=lambda value: value[:20],
)
def test_a_broken_line_is_named(line, cause, write, tmp_path):
    write({"c.jsonl": f"{LINE}\n\n{line}\n"})
    error = refusal_of([tmp_path / "c.jsonl"])
    assert error.code == "invalid_catalog"
    assert "c.jsonl, line 3: " in error.message
    assert cause in error.message


def test_a_comment_becomes_one_plain_line(write, tmp_path):
    write({"c.jsonl": changed(comment="\x1b[32mOne\xa0row\r\n per vendor\x1b[0m\0")})
    assert next(Snapshot(tmp_path / "c.jsonl").tables()).comment == "One row per vendor"


def test_an_empty_snapshot_is_refused(write, tmp_path):
    write({"c.jsonl": "\n"})
    assert "holds no tables" in refusal_of([tmp_path / "c.jsonl"]).message


def test_an_oversized_snapshot_is_refused(snapshot, monkeypatch):
    monkeypatch.setattr(snapshot_module, "MAX_SNAPSHOT_BYTES", 10)
    assert refusal_of([snapshot("a.b.c")]).code == "file_too_large"


def test_missing_sources_come_with_near_names(write, tmp_path):
    write({"catalog.jsonl": LINE, "pipelines/a.sql": ""})
    assert "Did you mean catalog.jsonl?" in refusal_of([tmp_path / "catalogue.jsonl"]).message
    assert "Did you mean pipelines?" in refusal_of(repos=[tmp_path / "pipeline"]).message
    assert refusal_of(repos=[tmp_path / "catalog.jsonl"]).code == "unreadable_repository"


@pytest.mark.parametrize("source", ["databricks", "a.duckdb", "postgresql://user:dummy-password@127.0.0.1/db"])
def test_other_kinds_of_source_are_refused(source):
    error = refusal_of([Path(source)])
    assert error.code == "unsupported_catalog"
    assert "dummy-password" not in error.message


def test_checking_writes_nothing(snapshot, tmp_path):
    path = snapshot("a.b.c")
    check_sources([path], [tmp_path])
    assert list(tmp_path.iterdir()) == [path]
