"""Processes that start at the same moment in one project. One wins what they share, and the rest are told why."""

import time

import pytest
from support.errands import documents
from support.mishaps import IS_LONG, Command, chance, killed_at, seeds
from support.project import DESIGN, FRAME, MINI_PACK, OUTPUT, PLAN, SOURCES, STEPS, Project
from support.scripted_model import REFUSED_KEY


def together(starters, dice):
    commands = []
    for start in starters:
        commands.append(start())
        time.sleep(dice.choice([0, 0, 0.01, 0.1]))
    return [command.wait().explained() for command in commands]


def is_whole(project, name):
    return [project.read(name).count(f"Written in {step}.") for step in STEPS] == [1, 1, 1]


@pytest.mark.parametrize("seed", seeds(1, 15))
def test_several_callers_on_one_session(plain, model, tmp_path, seed):
    project, dice = plain.copy(tmp_path), chance(seed)
    if was_killed := seed % 2:
        plain.endings(project, at_write=killed_at(dice.randrange(plain.writes)))

    endings = together([lambda: plain.start(project)] * 3, dice)

    assert {ending.error_code for ending in endings} in ({None}, {None, "session_locked"})
    assert documents(project) == plain.documents
    assert len(model.requests) <= plain.calls + was_killed


@pytest.mark.parametrize("seed", seeds(1, 15))
def test_several_sessions_on_one_document(plain, model, mini, seed):
    mini.add(SOURCES)

    endings = together([lambda: Command(mini, "run", "plan", "--prompt", "Vendors repeat.")] * 3, chance(seed))

    refusals = [ending.error_code for ending in endings if ending.code]
    assert len(refusals) == 2 and set(refusals) <= {"document_locked", "artifact_exists"}
    assert [name for name in documents(mini) if name.endswith("plan.md")] == [PLAN] and is_whole(mini, PLAN)
    assert len(model.requests) == plain.calls
    assert len(list(mini.root.glob(".bmad-graph/runs/*"))) == 1


@pytest.mark.parametrize("seed", seeds(1, 10))
def test_eight_tickets_at_once(plain, model, tmp_path, seed):
    project, dice = Project(tmp_path).add(MINI_PACK | SOURCES), chance(seed)
    tickets = [f"DATA-{number}" for number in range(8)]

    def starter(ticket):
        project.add({f"{ticket}.json": f'{{"problem_statement": "Mend {ticket}.", "jira_ticket": "{ticket}"}}'})
        arguments = ("run", "plan", "--input", tmp_path / f"{ticket}.json", "--session-id", ticket)
        return lambda **mishap: Command(project, *arguments, **mishap)

    starters = [*map(starter, tickets)]
    if IS_LONG and seed % 2:
        for command in [start(at_write=killed_at(dice.randrange(plain.writes))) for start in starters]:
            command.wait()
    endings = together(starters, dice)

    assert [ending.err for ending in endings if ending.code] == []
    plans = [ending.json["artifacts"][0] for ending in endings]
    assert [project.frontmatter(name)["jiraTicket"] for name in plans] == tickets
    assert all(is_whole(project, name) for name in plans)
    assert len(list(tmp_path.glob(f"{OUTPUT}/**/plan.md"))) == len(list(tmp_path.glob(f"{OUTPUT}/**/kept.txt"))) == 8
    assert all(sum(ticket in request.text for ticket in tickets) <= 1 for request in model.requests)


def test_a_ticket_keeps_its_document_when_another_that_also_began_there_resumes_first(mini, gemini):
    early, owner = ({"brief": {"jira_ticket": ticket}} for ticket in ("DATA-1", "DATA-2"))
    gemini.queue(FRAME, REFUSED_KEY)
    mini.run("early", **early)
    gemini.queue(DESIGN, REFUSED_KEY)
    mini.run("owner", **owner)

    def resume_the_owner(_):
        assert mini.run("owner", **owner).artifacts == [PLAN]

    gemini.queue(FRAME, resume_the_owner)

    assert mini.run("early", **early).artifacts == [f"{OUTPUT}/DATA-1/plan.md"]
    assert is_whole(mini, PLAN) and is_whole(mini, f"{OUTPUT}/DATA-1/plan.md")
