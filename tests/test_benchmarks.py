"""The cost benchmark's arithmetic and its refusal of unfinished work. ADK is not needed."""

import json
import sys
from pathlib import Path

import pytest
from support.model_server import Request, Result

sys.path.append(str(Path(__file__).parents[1] / "benchmarks"))

from side_by_side import processes
from side_by_side.authors import ConversationAuthor
from side_by_side.contenders import Ours
from side_by_side.counting import count_tokens, engine_seconds, shared_start
from side_by_side.verification import Failure, verify_discovery, verify_document
from side_by_side.workload import DISCOVERY, PRD_STEPS, section

SECTIONS = {step: section("prd.md", step, 300) for step in ("one", "two")}
ONE, TWO = SECTIONS.values()
FINISHED = "---\nstepsCompleted: [one, two]\n---\n"


def request(*parts, system=(), tools=()):
    body = {
        "systemInstruction": {"parts": [{"text": text} for text in system]},
        "contents": [{"parts": [{"text": part} if isinstance(part, str) else part for part in parts]}],
    }
    return Request("", {}, body, [{"name": name} for name in tools], [])


def prompt(text):
    """Its empty list of tools and a newline take the place of the first three characters."""
    return request(text[3:])


def test_the_cache_serves_the_longest_start_of_any_earlier_prompt():
    first, others = prompt("a" * 400), [prompt(letter * 40) for letter in "bcdefghijk"]
    tokens = count_tokens([first, *others, prompt("a" * 200 + "z" * 600)])
    assert (tokens.calls, tokens.total, tokens.cached, tokens.largest) == (12, 400, 50, 200)
    assert tokens.after_cache == 355


@pytest.mark.parametrize(
    ("one", "other", "shared"), [("", "a", 0), ("xb", "ab", 0), ("abc", "abd", 2), ("ab", "abc", 2), ("abc", "ab", 2)]
)
def test_shared_start(one, other, shared):
    assert shared_start(one, other) == shared


def test_the_profile_gives_every_character_to_one_part():
    document = f'<document name="a">\n{"d" * 368}\n</document>'
    result = {"functionResponse": {"name": "read", "response": {"output": "text"}}}
    planner = request(f"Read this.\n{document}", "Step: s\nDocument: a\nNext: end", result, system=["Rules."])
    tokens = count_tokens([planner, planner, request("q" * 37, tools=["metadata_keyword_search"])])
    assert tokens.total_by_part == {
        "Tool declarations": 1,
        "System text": 3.5,
        "Other text": 6,
        "`<document>`": 200,
        "Step": 15,
        "Tool calls and results": 24.5,
        "Discovery's own calls": 10,
    }
    assert tokens.after_cache_by_part["`<document>`"] == pytest.approx(110)
    assert tokens.after_cache_by_part.total() == pytest.approx(tokens.after_cache, abs=2)


def test_engine_time_leaves_out_the_model_and_calls_side_by_side():
    assert engine_seconds([(0, 5), (8, 9), (7, 20), (23, 24)]) == [2, 3]


@pytest.mark.parametrize("frontmatter", [FINISHED, "---\nstatus: final\n---\n"])
def test_a_whole_document_passes(frontmatter, tmp_path):
    (tmp_path / "prd.md").write_text(f"{frontmatter}# PRD\n\n{ONE}\n{TWO}")
    verify_document(tmp_path / "prd.md", SECTIONS, ["one", "two"])
    with pytest.raises(Failure, match="asked to write"):
        verify_document(tmp_path / "prd.md", SECTIONS, ["one", "two", "three"])


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (None, "not written"),
        (FINISHED + ONE, "0 whole copies of the section of two"),
        (FINISHED + ONE[:-10] + TWO, "0 whole copies of the section of one"),
        (FINISHED + ONE + TWO + TWO, "2 whole copies"),
        (FINISHED + TWO + ONE, "out of order"),
        (ONE + TWO, "frontmatter"),
        ("---\nstepsCompleted: [one]\n---\n" + ONE + TWO, "frontmatter"),
    ],
    ids=["absent", "lost", "cut", "doubled", "swapped", "bare", "half done"],
)
def test_any_other_document_fails(text, complaint, tmp_path):
    if text:
        (tmp_path / "prd.md").write_text(text)
    with pytest.raises(Failure, match=complaint):
        verify_document(tmp_path / "prd.md", SECTIONS, ["one", "two"])


def test_a_partial_run_or_a_fruitless_discovery_fails():
    with pytest.raises(Failure, match="ended as partial"):
        Ours("ours").documents(json.dumps({"status": "partial", "findings": []}))
    with pytest.raises(Failure, match="did not bring dim_vendor"):
        verify_discovery({"vendors": "Nothing was found."}, {"vendors": "dim_vendor"})


def baseline_replies(is_batched, outcome="Done."):
    author, replies = ConversationAuthor(100, is_batched), []
    while calls := author(Request("", {}, {}, [], [Result("tool", outcome, "id")])).calls:
        replies.append([(call.name, call.args) for call in calls])
    return replies


def test_the_baselines_differ_only_in_batching():
    single, batched = baseline_replies(False), baseline_replies(True)
    assert single == [[call] for reply in batched for call in reply]
    assert len(batched) == 1 + len(PRD_STEPS) + len(DISCOVERY)
    assert [args["step"] for [(name, args)] in single if name == "write_section"] == PRD_STEPS


def test_a_baseline_whose_tool_failed_is_not_measured():
    with pytest.raises(Failure, match="No such file"):
        baseline_replies(True, outcome='{"error": "No such file"}')


def test_contenders_keep_bytecode_get_no_keys_and_must_succeed(tmp_path, monkeypatch):
    monkeypatch.setattr(processes, "CACHE", tmp_path)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.setenv("GEMINI_API_KEY", "dummy")
    script = "import os, sys; print(sys.dont_write_bytecode, os.getenv('GEMINI_API_KEY'))"
    assert processes.run([sys.executable, "-S", "-c", script], tmp_path, tmp_path).output == "False None\n"
    with pytest.raises(Failure, match="exited with 3"):
        processes.run([sys.executable, "-S", "-c", "raise SystemExit(3)"], tmp_path, tmp_path)
