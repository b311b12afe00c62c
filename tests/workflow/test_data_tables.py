"""A step gets the columns of a pack's table that it names, and the whole table in any doubt."""

import pytest

from bmad_graph._workflow.data_tables import narrowed

TABLE = 'fruit_kind,ripe_when,notes,cold_store\npear,"soft, at the neck",bruises,yes\n'


def test_columns_for_other_steps_are_left_out():
    assert narrowed(TABLE, "Take `ripe_when` from the row.") == (
        'fruit_kind,ripe_when,notes\npear,"soft, at the neck",bruises\n',
        ["cold_store"],
    )


@pytest.mark.parametrize(
    ("table", "step"),
    [
        (TABLE, "Use the table."),
        (TABLE, "Find the row by fruit_kind."),
        (TABLE, "Take ripe_when, and say whether it needs a cold store."),
        (TABLE, "Take ripe_when and storage_needs."),
        (f"{TABLE}plum,firm,stones,no,or perhaps\n", "Take ripe_when."),
        (TABLE.replace(",", ";"), "Take ripe_when."),
        ("", "Take ripe_when."),
    ],
)
def test_in_any_doubt_the_table_stays_whole(table, step):
    assert narrowed(table, step) == (table, [])
