"""Step-file workflows that meet an existing document: cases 13 and 14."""

import pytest
from support.packs import DATA, copy_case
from support.project import OUTPUT, WORKFLOW

from bmad_graph import InputError


@pytest.fixture
def bench(mini):
    """The four steps that case 13's documents speak of."""
    steps = ["step-01-open", "step-02-sketch", "step-03-extras", "step-04-close"]
    for step, following in zip(steps, [*steps[1:], None], strict=True):
        title = "# Extras (optional)" if "extras" in step else "# Work"
        link = f"nextStepFile: './{following}.md'\n" if following else ""
        keys = f"{link}outputFile: '{{planning_artifacts}}/bench.md'\n"
        mini.add({f"{WORKFLOW}-bench/steps/{step}.md": f"---\n{keys}---\n\n{title}\n"})
    return mini.add({f"{WORKFLOW}-bench/workflow.md": "---\nname: bench\n---\n\nFollow `./steps/step-01-open.md`.\n"})


def run_bench(bench, form, **options):
    bench.add({f"{OUTPUT}/bench.md": (DATA / f"cases/13-progress-forms/{form}.md").read_text(encoding="utf-8")})
    return bench.run(workflow="bench", **options)


@pytest.mark.parametrize(
    ("form", "first", "warns"), [("names", "step-03-extras", False), ("invented", "step-04-close", True)]
)
def test_case_13_documents_that_are_continued(bench, gemini, form, first, warns):
    events = []

    result = run_bench(bench, form, on_event=events.append)

    assert (result.status, gemini.speakers[0]) == ("complete", first)
    assert any(event.type == "notice" and "matched by number" in event.message for event in events) == warns
    assert "Two planks and four legs." in bench.read(f"{OUTPUT}/bench.md")


@pytest.mark.parametrize(
    ("form", "reason"),
    [
        ("numbers", r"is finished\. "),
        ("gap", r"is finished, though without step-02-sketch\. "),
        ("edited", "does not say how far"),
        ("none", "does not say how far"),
    ],
)
def test_case_13_documents_that_are_left_alone(bench, gemini, form, reason):
    with pytest.raises(InputError, match=reason):
        run_bench(bench, form)

    assert gemini.requests == []


@pytest.mark.parametrize("intent", ["edit", "validate"])
def test_step_files_edit_a_document_in_place_or_report_beside_it(mini, gemini, intent):
    copy_case("14", mini.root / f"{WORKFLOW}-planting")
    plan, original = "out/planting-plan.md", "---\nstepsCompleted: [step-01-beds]\n---\n\n# Planting\n\nLeeks.\n"

    result = mini.add({plan: original}).run(workflow="create-planting-plan", intent=intent)

    (artifact,) = result.artifacts
    assert (result.status, "Leeks." in gemini.requests[0].text) == ("complete", True)
    assert artifact.startswith(plan if intent == "edit" else "out/validation-report-")
    assert mini.read(plan).startswith(original)
    assert (mini.read(plan) == original) == (intent == "validate")
