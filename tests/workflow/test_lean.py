"""Orders that the engine carries out itself are left out of a step, and nothing else is."""

import re

import pytest
from support.packs import compile_chore
from support.releases import installed_release

from bmad_graph._pack.pack import Pack
from bmad_graph._workflow import load
from bmad_graph._workflow.lean import lean

BOOKKEEPING = [
    "- 🛑 NEVER generate content without user input",
    "- Update frontmatter, adding this step to the end of the list of stepsCompleted",
    "- FORBIDDEN to load next step until C is selected",
    "- IF A: Run advanced elicitation on the pears, and ask whether they accept",
    "After user selects 'C', load `./step-02-sort.md` to sort the fruit.",
    "- Update the main workflow status file (if exists)",
    "ONLY WHEN C is selected and [the pick is saved], will you then load `./step-02-sort.md` to look for windfalls.",
    "### 4. Present MENU OPTIONS\n\nShow the pears that were picked.\n\nWhat would you like to do?",
]
CONTENT = [
    "- FORBIDDEN to sort the fruit (that is the next step)",
    "- Update frontmatter with the ripeness",
    "Never weigh a crate without user input on its tare.",
    "[R] Review - list every bruise, then redisplay menu",
    "Use Advanced Elicitation for a second opinion.",
    "### Judge it with Advanced Elicitation\n\nRate each crate.",
    "```markdown\nALWAYS halt and wait for user input\n```",
    "### Present MENU OPTIONS\n\nWhich rows are ripe?",
    "ONLY WHEN C is selected and [each crate is weighed], will you then load `./step-02-sort.md`",
    "### Business continuation\n\nList the existing cold stores.",
    "Look the variety up in a CSV file.",
    "Save the progress of these:\n\n- ripening",
]


def first_step(folder, text):
    steps = {
        "step-01-pick": f"# Pick\n\nThen load `./step-02-sort.md`, please.\n\n{text}",
        "step-02-sort": "# Sort the fruit\n\nSort.",
    }
    return compile_chore(folder, steps).steps[0].text


@pytest.mark.parametrize("text", BOOKKEEPING)
def test_bookkeeping_goes(tmp_path, text):
    assert first_step(tmp_path / "with", text) == first_step(tmp_path / "without", "")


@pytest.mark.parametrize("text", CONTENT)
def test_content_stays(tmp_path, text):
    assert text.split("\n")[-1].partition("`./")[0] in first_step(tmp_path, text)


def test_the_only_order_to_write_stays_without_its_menu(tmp_path):
    order = "### Present MENU OPTIONS\n\n- IF C: Append the content to crop.md, then read fully the next step"

    assert first_step(tmp_path, order).endswith("\n\nAppend the content to crop.md")


def test_beside_another_choice_the_one_to_continue_stays(tmp_path):
    assert "[C] Skip" in first_step(tmp_path, "### Weigh\n\n- [C] Skip this step\n- [D] Do it anyway")


def test_a_step_with_a_choice_keeps_its_menu(tmp_path):
    menu = (
        "### Present MENU OPTIONS\n\n- IF C: load `./step-02-sort.md`\n- IF X: load `./step-03-rest.md`\n\n[C] Continue"
    )
    steps = {"step-01-pick": menu, "step-02-sort": "Sort.", "step-03-rest": "Rest."}

    assert len(re.findall(r"IF C|IF X|\[C\]", compile_chore(tmp_path, steps).steps[0].text)) == 3


def test_upstreams_steps_shrink_and_keep_every_example(monkeypatch):
    monkeypatch.setattr(load, "lean", lambda workflow: workflow)
    pack = Pack.open(installed_release("6.0.4"))
    whole = [load.load_workflow(pack, name) for name in ("create-prd", "validate-prd", "create-architecture")]
    before, after = ("\n".join(s.text for w in each for s in w.steps) for each in (whole, map(lean, whole)))

    assert len(after) < 0.85 * len(before)
    assert re.findall(r"^```.*?^```", after, re.M | re.S) == re.findall(r"^```.*?^```", before, re.M | re.S)


def test_orders_to_fetch_an_attached_table_go_and_with_them_the_need_for_subagents():
    pack = Pack.open(installed_release("6.0.4"))
    workflow = load.load_workflow(pack, "create-prd")
    text = workflow.step("step-07-project-type").text

    assert not workflow.uses_subagents
    assert "subprocess" not in text
    assert all(name in text for name in ("project-types.csv", "key_questions", "required_sections", "skip_sections"))
    assert load.load_workflow(pack, "validate-prd").uses_subagents


def test_the_search_for_a_half_done_document_goes():
    text = load.load_workflow(Pack.open(installed_release("6.0.4")), "create-prd").steps[0].text

    assert "step-01b-continue" not in text
    assert "Project Context" in text
