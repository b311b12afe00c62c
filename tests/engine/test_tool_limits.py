"""A model may ask for anything, so the tools hold the limits."""

import pytest
from support.model_server import Answer, call
from support.project import DESIGN, FRAME, OUTPUT, PLAN, PROBLEM, STEPS, WORKFLOW
from support.scripted_model import finish, write


def load(path, **arguments):
    return call("load_workflow_file", path=path, **arguments)


def test_writes_stay_inside_the_output_folder(mini, gemini, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    mini.add({f"{OUTPUT}/theirs.md": "A person wrote this.\n"})
    (mini.root / OUTPUT / "link").symlink_to(tmp_path / "elsewhere")
    names = [
        *("../../README.md", "..\\..\\README.md", str(tmp_path / "absolute.md"), "link/stray.md", ".github/ci.yml"),
        *("_bmad/config.yaml", "run.sh", "plan.outline.md", "theirs.md", "theirs.md/inner.md", "", "x" * 300 + ".md"),
    ]
    gemini.queue(FRAME, Answer(*(write("## Stray\n\nSTRAY", name) for name in names), finish()))

    result = mini.run()

    answers = gemini.asked(FRAME)[1].results("write_planning_artifact")
    assert [name for name, answer in zip(names, answers, strict=True) if not answer.startswith("Error")] == []
    assert result.artifacts == [PLAN]
    assert [path for path in tmp_path.rglob("*.*") if path.is_file() and b"STRAY" in path.read_bytes()] == []
    assert str(tmp_path / "project") not in "".join(answers)


def test_an_output_folder_that_is_the_project_still_protects_settings_and_the_pack(mini, gemini):
    names = [f"{WORKFLOW}/steps/step-04-extra.md", "langgraph.json", "bmad_input.json", "azure-pipelines.yml"]
    gemini.queue(FRAME, Answer(*(write("STRAY", name) for name in names)))

    assert mini.run(output_dir=mini.root, overwrite=True).artifacts == ["plan.md"]
    assert not any(map(mini.has, names))


def test_no_name_can_be_both_a_document_and_a_folder(mini, gemini):
    names = ["plan.md/inner.md", "a.md", "a.md/inner.md", "b.md/inner.md", "b.md", "A.md"]
    gemini.queue(FRAME, Answer(*(write("## Text\n\nText.", name) for name in names)))

    result = mini.run()

    assert (result.status, result.artifacts) == ("complete", [PLAN, f"{OUTPUT}/a.md", f"{OUTPUT}/b.md/inner.md"])


def test_a_second_document_is_published_and_the_main_one_has_several_spellings(mini, gemini):
    spellings = [PLAN, "./PLAN.md", f"{{project-root}}/{PLAN}", "{planning_artifacts}/plan.md"]
    writes = [write(f"## Spelling {number}\n\nText.", name) for number, name in enumerate(spellings)]
    gemini.queue(FRAME, Answer(*writes, write("a: 1", "data/rules.yaml"), finish()))

    assert mini.run().artifacts == [PLAN, f"{OUTPUT}/data/rules.yaml"]
    assert mini.read().count("## Spelling") == len(spellings)
    assert mini.read(f"{OUTPUT}/data/rules.yaml") == "a: 1\n"


def test_overwrite_does_not_open_an_input_to_the_model(mini, gemini):
    mini.add({f"{OUTPUT}/product-brief.md": "The brief.\n"})
    gemini.queue(FRAME, Answer(write("## Mine\n\nNow.", "product-brief.md")))

    assert mini.run(overwrite=True).artifacts == [PLAN]
    assert mini.read(f"{OUTPUT}/product-brief.md") == "The brief.\n"


def test_reads_skip_secrets_ignored_files_and_everything_outside(mini, gemini, tmp_path):
    hidden = [".env", "config/credentials.json", "build/dump.md", ".git/config", "../outside.md", f"{OUTPUT}/.env"]
    readable = {"docs/guide.md": "A guide.", "_bmad/mini/data/terms.md": "Pack terms.", f"{OUTPUT}/old.md": "Old plan."}
    mini.add(dict.fromkeys(hidden, "HIDDEN") | readable | {".gitignore": "build/\n_bmad/\nout/\n"})
    (mini.root / "docs/link.md").symlink_to(tmp_path / "outside.md")
    refused = [*hidden, "docs/link.md", str(tmp_path / "outside.md"), ".bmad-graph/runs/reads/run.json"]
    gemini.queue(FRAME, Answer(*map(load, [*refused, *readable])))

    mini.run("reads")

    answers = gemini.asked(FRAME)[1].results("load_workflow_file")
    assert all(answer.startswith("Error") for answer in answers[: len(refused)])
    assert answers[len(refused) :] == list(readable.values())
    assert "HIDDEN" not in gemini.asked(FRAME)[1].text


def test_the_reading_tools_answer_from_the_run(mini, gemini):
    mini.add({f"{OUTPUT}/plan.outline.md": "A worksheet."})
    tools = ["load_bmad_input", "list_planning_artifacts", "list_workflow_steps"]
    gemini.queue(DESIGN, Answer(*map(call, tools), load("plan.md"), call("ask_user", question="Which region?")))

    assert mini.run().status == "complete"

    request = gemini.asked(DESIGN)[1]
    assert PROBLEM in request.results("load_bmad_input")[0]
    assert request.results("list_planning_artifacts") == ["plan.md"]
    assert DESIGN in request.results("list_workflow_steps")[0]
    assert f"Written in {FRAME}." in request.results("load_workflow_file")[0]


def test_a_reply_with_a_failed_call_does_not_finish_the_step(mini, gemini):
    gemini.queue(FRAME, Answer(finish(), write("## Kept\n\nText."), write("New", mode="edit", passage="absent")))

    mini.run()

    assert len(gemini.asked(FRAME)) == 2
    assert "## Kept" in mini.read()


def test_no_argument_can_crash_the_run(mini, gemini):
    odd = ["", "\0", "é" * 240, "{x}", "{" * 3000, "a: &a [*a]", "? [a]\n: b", 7, 1e30, None, ["a"], {"a": {"b": 1}}]
    fields = {
        "write_planning_artifact": {"filename": "plan.md", "content": "## A\n\nB.", "mode": "merge", "passage": ""},
        "load_workflow_file": {"path": "plan.md", "section": "", "start_line": 1},
        "list_workflow_steps": {"workflow_path": ""},
        "ask_user": {"question": "Why?", "options": [], "surprise": None},
    }
    gemini.queue(
        DESIGN,
        Answer(*(call(tool, **good | {key: value}) for tool, good in fields.items() for key in good for value in odd)),
    )

    result = mini.run()

    assert (result.status, result.error) == ("complete", None)


@pytest.mark.parametrize(
    "arguments",
    [
        {"frontmatter": "1: one\n2024-01-01: day"},
        {"frontmatter": "a: &a [*a]"},
        {"frontmatter": '{"big": 1' + "0" * 30 + ', "odd": NaN}'},
        {"frontmatter": '{"a":' * 1200},
        {"summary": "Half an emoji \ud83d", "notes": "\ud83d", "open_questions": ["\ud83d?"], "settled": [" ", ":"]},
    ],
    ids=["odd keys", "a cycle", "odd numbers", "deep nesting", "a lone surrogate"],
)
def test_no_ending_can_crash_the_run(mini, gemini, arguments):
    gemini.queue(DESIGN, Answer(finish(**arguments)))

    result = mini.run()

    assert (result.error, result.steps_completed) == (None, STEPS)
