"""`--model outline`: the real graph and real searches, with no model."""

import pytest
from support.project import OUTPUT, PLAN, SOURCES, STEPS

from bmad_graph import InputError

OUTLINE = f"{OUTPUT}/plan.outline.md"


def test_the_worksheet_holds_the_steps_the_constraints_and_what_was_found(mini, gemini):
    mini.add(SOURCES)

    result = mini.run(model="outline", brief={"discovered_context": {"constraints": ["HIPAA"]}})

    assert (result.status, result.artifacts, result.steps_completed) == ("outline", [OUTLINE], STEPS)
    expected = [
        "Design the change",
        "Which tables must change?",
        "HIPAA",
        "dim_vendor",
        "tax_number",
        "vendor_load.sql",
    ]
    assert [text for text in expected if text not in mini.read(OUTLINE)] == []
    assert mini.frontmatter(OUTLINE)["status"] == "outline"
    assert (gemini.requests, mini.has(PLAN)) == ([], False)


def test_it_is_a_fallback_only_where_the_project_lists_it(mini):
    with pytest.raises(InputError, match="--model outline"):
        mini.run()

    mini.add({"bmad-graph.toml": 'model = ["gemini-3.8-flash", "outline"]'})

    assert mini.run().status == "outline"


def test_a_key_beats_the_fallback(mini, gemini):
    assert mini.add({"bmad-graph.toml": 'model = ["gemini-3.8-flash", "outline"]'}).run().status == "complete"


def test_an_untouched_outline_is_replaced_and_an_edited_one_is_kept(mini):
    mini.run(model="outline")
    mini.run(model="outline", overwrite=True)
    mini.run(model="outline", brief={"problem_statement": "Invoices are paid late."})
    assert "Invoices are paid late." in mini.read(OUTLINE)
    assert [path.name for path in (mini.root / OUTPUT).iterdir()] == ["plan.outline.md"]

    mini.edit("Which tables must change?", "Only the vendor table.", OUTLINE)

    with pytest.raises(InputError) as refusal:
        mini.run(model="outline")
    assert refusal.value.code == "artifact_exists"
    assert "Only the vendor table." in mini.read(OUTLINE)


def test_an_outline_edited_during_its_run_does_not_pass_for_untouched(mini):
    def edit(event):
        if event.type == "step_started" and event.step == STEPS[-1]:
            mini.edit("Who suffers from this today?", "Sourcing suffers.", OUTLINE)

    mini.run(model="outline", on_event=edit)

    assert "Sourcing suffers." in mini.read(OUTLINE)
    with pytest.raises(InputError, match="edited"):
        mini.run(model="outline")


def test_an_outline_is_never_an_input_and_never_blocks_the_real_document(mini, gemini):
    mini.run(model="outline")
    mini.add({f"{OUTPUT}/brief.outline.md": "WORKSHEET"})

    with pytest.raises(InputError, match="is an outline"):
        mini.run(brief={"prior_artifacts": ["plan.outline.md"]})
    assert mini.run().artifacts == [PLAN]
    assert mini.frontmatter()["inputDocuments"] == []
    assert "WORKSHEET" not in gemini.requests[0].text
