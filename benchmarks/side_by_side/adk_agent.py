"""The baseline: one conversation on Google ADK, whose agent loads BMAD's files with tools.

It runs in the project's folder, in an environment of its own. The model decides whether calls are batched.
"""

import asyncio
import json
import os
from pathlib import Path

import yaml
from google.adk.agents import LlmAgent
from google.adk.models import Gemini
from google.adk.runners import Runner
from google.adk.sessions.sqlite_session_service import SqliteSessionService
from google.genai import types

INSTRUCTIONS = yaml.safe_load(Path(__file__).with_name("adk-instructions.yaml").read_text(encoding="utf-8"))
OUTPUT = Path("_bmad-output/planning-artifacts")
STATE = Path(".adk")


def read_file(path: str) -> str:
    """Read a file of the project."""
    return Path(path).read_text(encoding="utf-8")


def write_section(filename: str, content: str, step: str) -> str:
    """Append Markdown to a planning document, and add the step to stepsCompleted in its frontmatter."""
    path = OUTPUT / filename
    text = path.read_text(encoding="utf-8") if path.exists() else "---\nstepsCompleted: []\n---\n"
    _, header, body = text.split("---\n", 2)
    frontmatter = yaml.safe_load(header)
    frontmatter["stepsCompleted"].append(step)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"---\n{yaml.safe_dump(frontmatter)}---\n{body}\n{content}", encoding="utf-8")
    return "Saved."


def metadata_keyword_search(keyword: str) -> str:
    """Find the catalog's tables whose names or columns hold any of the words."""
    tables = map(json.loads, Path("catalog.jsonl").read_text(encoding="utf-8").splitlines())
    lines = (
        f"{table['catalog']}.{table['schema']}.{table['name']}: "
        + ", ".join(f"{column['name']} {column['type']}" for column in table["columns"])
        for table in tables
    )
    return "\n".join(line for line in lines if any(word in line for word in keyword.lower().split()))


async def plan() -> None:
    model = Gemini(model="gemini-flash-latest", base_url=os.environ["GOOGLE_GEMINI_BASE_URL"])
    discovery = LlmAgent(
        name="discovery",
        description="Answers a question about the tables that exist.",
        mode="single_turn",
        disallow_transfer_to_parent=True,
        disallow_transfer_to_peers=True,
        model=model,
        instruction=INSTRUCTIONS["discovery"],
        tools=[metadata_keyword_search],
    )
    planner = LlmAgent(
        name="planner",
        model=model,
        instruction=INSTRUCTIONS["planner"],
        tools=[read_file, write_section],
        sub_agents=[discovery],
    )
    STATE.mkdir()
    sessions = SqliteSessionService(str(STATE / "sessions.sqlite"))
    session = await sessions.create_session(app_name="bmad", user_id="user")
    brief = json.loads(Path("bmad_input.json").read_text(encoding="utf-8"))["problem_statement"]
    message = types.UserContent(INSTRUCTIONS["request"].format(brief=brief))
    async with Runner(app_name="bmad", agent=planner, session_service=sessions) as runner:
        async for event in runner.run_async(user_id="user", session_id=session.id, new_message=message):
            if event.error_code:
                raise SystemExit(f"{event.error_code}: {event.error_message}")


if __name__ == "__main__":
    asyncio.run(plan())
