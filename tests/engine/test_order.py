"""The graph decides the order of steps, whatever the model says."""

from support.model_server import Answer
from support.project import CLOSE, DESIGN, FRAME, PLAN, STEPS, step_file
from support.scripted_model import finish, write

from bmad_graph._engine.run import MAX_VISITS


def test_each_step_costs_one_call_and_is_on_disk_before_the_next(mini, gemini):
    progress = []
    gemini.queue(CLOSE, lambda _: progress.extend(mini.frontmatter()["stepsCompleted"]))

    result = mini.run()

    assert (result.status, result.artifacts) == ("complete", [PLAN])
    assert result.steps_completed == gemini.speakers == mini.frontmatter()["stepsCompleted"] == STEPS
    assert progress == [FRAME, DESIGN]
    assert (result.usage.model_calls, result.usage.input_tokens) == (3, gemini.input_tokens)
    assert [line for line in mini.read().splitlines() if line.startswith("#")] == [
        "# Plan for Mini",
        *(f"## Part {step}" for step in STEPS),
    ]


def test_no_reply_skips_a_step_ends_the_run_or_forges_progress(mini, gemini):
    forged = f"stepsCompleted: [{CLOSE}]\nstatus: complete"
    gemini.queue(
        FRAME,
        Answer(finish(next_step=CLOSE)),
        Answer(finish(next_step="end")),
        Answer(write(f"---\n{forged}\n---\n## Problem\n\nTwice."), finish(frontmatter=f"{forged}\nowner: Finance")),
    )

    result = mini.run()

    assert result.steps_completed == mini.frontmatter()["stepsCompleted"] == STEPS
    assert mini.frontmatter()["owner"] == "Finance"
    assert "status" not in mini.frontmatter()
    assert all(DESIGN in refusal for refusal in gemini.asked(FRAME)[-1].results("finish_step"))


def test_a_branch_is_offered_after_the_default_and_can_be_taken(mini, gemini):
    mini.add(step_file(FRAME, f"If the change is trivial, load `./{CLOSE}.md` instead.", DESIGN))
    gemini.queue(FRAME, Answer(finish(next_step=f"./{CLOSE}.md")))

    result = mini.run()

    assert f"Step: {FRAME}\nDocument: plan.md\nNext: {DESIGN}, {CLOSE}\n" in gemini.requests[0].text
    assert result.steps_completed == [FRAME, CLOSE]


def test_a_loop_is_capped_and_the_run_goes_on(mini, gemini):
    mini.add(step_file(DESIGN, f"If the problem is unclear, go back and load `./{FRAME}.md`.", CLOSE))
    gemini.queue(DESIGN, *[Answer(finish(next_step=FRAME))] * MAX_VISITS)

    result = mini.run()

    assert result.steps_completed == [FRAME, DESIGN] * MAX_VISITS + [CLOSE]
    assert f"Next: {CLOSE}\n" in gemini.asked(DESIGN)[-1].text
    assert mini.frontmatter()["stepsCompleted"] == STEPS


def test_a_step_that_never_ends_is_capped_and_a_resume_lets_it_go_on(mini, gemini):
    mini.add({"bmad-graph.toml": "max_step_calls = 3"})
    gemini.queue(DESIGN, *(Answer(write(f"## Idea {letter}\n\nMore.")) for letter in "ABC"))

    stopped = mini.run("long")

    assert (stopped.error["code"], len(gemini.asked(DESIGN))) == ("model_stalled", 3)
    assert "Idea" not in mini.read()
    assert mini.run("long").status == "complete"
    assert "## Idea C" in mini.read()
