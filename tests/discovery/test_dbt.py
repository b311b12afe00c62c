import json
from pathlib import Path

import pytest

from bmad_graph._discovery.catalogs.opening import open_catalog
from bmad_graph._discovery.tables import Column, ForeignKey
from bmad_graph._errors import InputError

TARGET = Path(__file__).parents[1] / "data/dbt"
MANIFEST, CATALOG = ((TARGET / name).read_text() for name in ("manifest.json", "catalog.json"))


@pytest.fixture
def read(write, tmp_path):
    def tables(manifest=MANIFEST, catalog=None):
        write({"manifest.json": manifest} | ({"catalog.json": catalog} if catalog else {}))
        found = open_catalog(tmp_path / "manifest.json", tmp_path).tables()
        return {table.full_name.removeprefix("shop."): table for table in found}

    return tables


def test_tables_have_their_warehouse_names(read):
    assert {name: table.kind for name, table in read().items()} == {
        **dict.fromkeys(("erp.dim_vendor", "erp.bill_v1", "erp.pay"), ""),
        "erp.vendor_history": "snapshot",
        "erp.terms": "seed",
        "raw.vend": "source",
    }


def test_descriptions_tags_and_lineage_through_an_ephemeral_model(read):
    vendor = read()["erp.dim_vendor"]
    assert (vendor.comment, vendor.owner, vendor.tags) == ("Who we pay", "finance", ("gold",))
    assert vendor.columns[1] == Column("tax_id", "", "EIN", ("pii", "contains_pii"))
    assert vendor.upstream == ("shop.raw.vend",)
    assert vendor.downstream == ("shop.erp.bill_v1", "shop.erp.vendor_history")


def test_keys_come_from_tests_and_constraints(read):
    tables = read()
    assert {name for name, table in tables.items() if table.primary_key == ("id",)} == {
        *("erp.dim_vendor", "erp.bill_v1", "raw.vend")
    }
    assert tables["erp.dim_vendor"].foreign_keys == (ForeignKey(("id",), "shop.raw.vend", ("id",)),)
    assert tables["erp.pay"].foreign_keys == (ForeignKey(("bill_id",), "shop.erp.bill_v1", ("id",)),)


@pytest.mark.parametrize(
    "link", [{"to": "ref('shop', 'bill', v=1)"}, {"to": "ref('bill')"}, {"expression": "erp.bill_v1 (id)"}]
)
def test_other_spellings_of_a_foreign_key(read, link):
    manifest = json.loads(MANIFEST)
    constraint = {"type": "foreign_key", "to_columns": ["id"], **link}
    manifest["nodes"]["model.shop.pay"]["columns"]["bill_id"]["constraints"] = [constraint]
    assert read(json.dumps(manifest))["erp.pay"].foreign_keys == (
        ForeignKey(("bill_id",), "shop.erp.bill_v1", ("id",)),
    )


def test_columns_are_complete_only_under_a_contract_or_with_catalog_json(read, tmp_path):
    assert {name for name, table in read().items() if not table.has_more_columns} == {"erp.pay", "erp.bill_v1"}
    before = open_catalog(tmp_path / "manifest.json", tmp_path).fingerprint()
    tables = read(catalog=CATALOG.replace("tax_id", "TAX_ID"))
    assert not any(table.has_more_columns for table in tables.values())
    assert tables["erp.dim_vendor"].columns[1:] == (
        Column("name", "VARCHAR", ""),
        Column("TAX_ID", "VARCHAR", "EIN", ("pii", "contains_pii")),
    )
    assert open_catalog(tmp_path / "manifest.json", tmp_path).fingerprint() != before


def test_a_manifest_saved_as_utf_16_reads_the_same(read):
    assert read(MANIFEST.encode("utf-16")) == read()


@pytest.mark.parametrize(
    ("manifest", "catalog", "cause"),
    [
        (MANIFEST[:500], None, "not a dbt manifest"),
        (CATALOG, None, "dbt parse"),
        ("[]", None, "not a dbt manifest"),
        ('{"nodes": {}, "macros": {}}', None, "holds no models"),
        (MANIFEST, "{", "dbt docs generate"),
    ],
    ids=["cut off", "catalog.json", "other JSON", "empty", "damaged catalog.json"],
)
def test_a_wrong_file_is_refused(read, manifest, catalog, cause):
    with pytest.raises(InputError, match=cause):
        read(manifest, catalog)
