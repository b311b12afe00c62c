"""A pack's own scripts run only by the user's leave, and within limits."""

import json
import os
from pathlib import Path

import pytest
from support.almanac import ALMANAC, DRAFT, REVIEW, SKILL
from support.model_server import KEY, Answer, call
from support.scripted_model import REFUSED_KEY, write

from bmad_graph import InputError

SCRIPT = f"{SKILL}/scripts/count.py"
ECHO = "import json, sys\nopen('ran', 'w').close()\nprint(json.dumps(sys.argv[1:]))\n"


def script(*arguments, path="scripts/count.py"):
    return call("run_pack_script", script=path, arguments=list(arguments))


def told(gemini, step=DRAFT):
    return gemini.asked(step)[-1].results("run_pack_script")


@pytest.fixture
def orchard(orchard):
    return orchard.add({SCRIPT: ECHO})


def test_without_leave_no_script_runs_and_the_planner_is_told(orchard, gemini):
    gemini.queue(DRAFT, Answer(script()))

    orchard.run()

    assert "scripts are unavailable" in gemini.requests[0].text
    assert "There is no tool" in told(gemini)[0]
    assert not orchard.has("ran")


def test_a_project_cannot_give_itself_leave(orchard, gemini):
    with pytest.raises(InputError, match="--allow-pack-scripts"):
        orchard.add({"bmad-graph.toml": "allow_pack_scripts = true\n"}).run()

    assert gemini.requests == []


def test_arguments_reach_the_script_as_they_are(orchard, gemini):
    arguments = ["two words", "$(touch x); `id` > y", "*", "--set=1-2-password-reset", "Rotate the token.", "-n3", ""]
    gemini.queue(DRAFT, Answer(script(*arguments, "{planning_artifacts}/a.md", path="{skill-root}/scripts/count.py")))

    orchard.run(allow_pack_scripts=True)

    assert told(gemini) == [f"Exit code 0.\n{json.dumps([*arguments, 'out/planning/a.md'])}"]


def test_a_script_gets_no_credentials_and_not_the_users_home(orchard, gemini, monkeypatch):
    monkeypatch.setenv("SOME_SERVICE_LOGIN", "dummy-login")
    orchard.add({SCRIPT: "import json, os\njson.dump(dict(os.environ), open('seen.json', 'w'))\n"})
    gemini.queue(DRAFT, Answer(script()))

    orchard.run(allow_pack_scripts=True)

    seen = json.loads(orchard.read("seen.json"))
    assert not {KEY, "dummy-login", gemini.url, str(Path.home())} & set(seen.values())
    assert seen["PATH"] == os.environ["PATH"]


@pytest.mark.parametrize(
    ("source", "seconds", "ending"),
    [
        ("import time\ntime.sleep(600)", "0.2", "stopped after 0.2 s"),
        ("while True: print('x' * 100_000)", "60", "printed too much"),
        ("raise SystemExit('No trees')", "60", "Exit code 1.\nNo trees"),
    ],
    ids=["slow", "noisy", "failing"],
)
def test_a_script_that_goes_wrong_is_reported_and_the_run_goes_on(
    orchard, gemini, monkeypatch, source, seconds, ending
):
    monkeypatch.setenv("BMAD_GRAPH_SCRIPT_TIMEOUT", seconds)
    gemini.queue(DRAFT, Answer(script()))

    assert orchard.add({SCRIPT: source}).run(allow_pack_scripts=True).status == "complete"
    assert ending in told(gemini)[0]
    assert len(told(gemini)[0]) < 21_000


def test_arguments_may_not_lead_outside_or_to_secrets(orchard, gemini, tmp_path):
    outside = tmp_path / "outside.txt"
    (orchard.add({"passwords": "dummy"}).root / "link").symlink_to(tmp_path)
    places = [
        "../outside.txt",
        outside,
        "link/outside.txt",
        "~/x",
        ".env",
        "passwords",
        ".git/config",
        "bmad-graph.toml",
    ]
    forms = ["{}", "--out={}", "-o{}", "-o={}", "-vo{}", "out={}", "--files=a.md,{}"]
    arguments = [form.format(place) for place in places for form in forms]
    gemini.queue(DRAFT, Answer(*map(script, arguments)))

    orchard.run(allow_pack_scripts=True)

    assert [each for each, text in zip(arguments, told(gemini), strict=True) if "can't be given" not in text] == []
    assert not orchard.has("ran")


def test_only_the_packs_python_runs_and_not_what_the_engine_does_itself(orchard, gemini):
    orchard.add({"tool.py": ECHO, f"{SKILL}/scripts/count.sh": "touch ran", "_bmad/scripts/memlog.py": ECHO})
    (orchard.root / SKILL / "scripts/link.py").symlink_to(orchard.root / "tool.py")
    paths = ["tool.py", "../../../tool.py", "scripts/link.py", "scripts/count.sh", "-c", "_bmad/scripts/memlog.py"]
    gemini.queue(DRAFT, Answer(*(script(path=path) for path in paths)))

    orchard.run(allow_pack_scripts=True)

    assert ["not a Python script of the pack" in text for text in told(gemini)] == [True] * 5 + [False]
    assert "The engine has done" in told(gemini)[-1]
    assert not orchard.has("ran")


@pytest.mark.parametrize("same_user", [True, False])
def test_leave_is_remembered_on_resume_only_for_the_user_who_gave_it(orchard, gemini, monkeypatch, tmp_path, same_user):
    gemini.queue(DRAFT, REFUSED_KEY, Answer(script()))
    orchard.run("job", allow_pack_scripts=True)
    if not same_user:
        monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another"))

    assert orchard.run("job").status == "complete"
    assert orchard.has("ran") == same_user


def test_what_a_script_writes_into_the_document_joins_the_steps_own_writes(orchard, gemini):
    orchard.add({SCRIPT: "import sys\nopen(sys.argv[1], 'a').write('\\n## Count\\n\\nNine trees.\\n')\n"})
    gemini.queue(REVIEW, Answer(write("## Spring\n\nPrune.", "almanac.md"), script("{doc_workspace}/almanac.md")))
    events = []

    result = orchard.run(allow_pack_scripts=True, on_event=events.append)

    assert all(text in orchard.read(ALMANAC) for text in (f"Written in {DRAFT}.", "Prune.", "Nine trees."))
    assert (result.status, [event for event in events if event.type == "notice"]) == ("complete", [])


def test_where_a_script_and_the_step_change_the_same_text_the_planner_is_told(orchard, gemini):
    orchard.add({SCRIPT: f"import pathlib\np = pathlib.Path({ALMANAC!r})\np.write_text(p.read_text() + 'Nine.\\n')\n"})
    gemini.queue(REVIEW, Answer(write(f"## Part {DRAFT}\n\nWritten in {DRAFT}.\nTen.", "almanac.md"), script()))

    orchard.run(allow_pack_scripts=True)

    assert f"replaced what this step wrote in Part {DRAFT}" in told(gemini, REVIEW)[0]
    assert "Nine." in orchard.read(ALMANAC)


def test_an_output_folder_outside_the_project_is_given_by_its_real_path(orchard, gemini, tmp_path):
    orchard.add({SCRIPT: "import sys\nopen('seen', 'w').write('\\n'.join(sys.argv[1:]))\n"})
    gemini.queue(DRAFT, Answer(script("{doc_workspace}", "--in={doc_workspace}/a.md", "{planning_artifacts}/b.md")))

    orchard.run(allow_pack_scripts=True, output_dir=tmp_path / "elsewhere")

    folder = tmp_path / "elsewhere/almanacs/almanac-Mini"
    assert orchard.read("seen").split("\n") == [str(folder), f"--in={folder}/a.md", f"{tmp_path}/elsewhere/b.md"]
