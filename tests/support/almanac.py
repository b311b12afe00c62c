"""A prose skill with three intents, a run folder, a decision log and a reviewer, and a model to run it with."""

from dataclasses import dataclass

from support.model_server import Answer, call
from support.project import CONFIG, MINI_PACK, OUTPUT, Project
from support.scripted_model import diligent

SKILL = ".claude/skills/bmad-almanac"
FOLDER = f"{OUTPUT}/almanacs/almanac-Mini"
ALMANAC, LOG = f"{FOLDER}/almanac.md", f"{FOLDER}/.memlog.md"
STEPS = DRAFT, REVIEW = ["create", "finalize-1-reviewer-pass"]

TEXT = """\
---
name: bmad-almanac
description: Write an orchard's almanac.
---
# Almanac

You keep the orchard's year in order. Hand long reading to subagents. A web search may help with frost dates.

## Modes

**Create.** Bind `{doc_workspace}` and write `almanac.md` with `status: draft`. Decisions go to `.memlog.md`.

**Update.** Fold the change into the almanac.

**Validate.** Judge the almanac, and change nothing in it.

## Headless Mode

```json
{"status": "complete", "intent": "create", "almanac": "{doc_workspace}/almanac.md", "frost_days": 3}
```

## Reviewer Gate

Run each of `{workflow.finalize_reviewers}`.

## Finalize

1. **Reviewer pass.** Run the Reviewer Gate.
2. **Close.** Set `status: final` and share the path.
"""
SETTINGS = """\
[workflow]
almanac_output_path = "{planning_artifacts}/almanacs"
run_folder_pattern = "almanac-{project_name}"
finalize_reviewers = ["Check dates"]
persistent_facts = []
activation_steps_prepend = []
on_complete = ""
"""


@dataclass
class Orchard(Project):
    def __post_init__(self):
        self.add({CONFIG: MINI_PACK[CONFIG], "_bmad/core/config.yaml": MINI_PACK[CONFIG]})
        self.add({f"{SKILL}/SKILL.md": TEXT, f"{SKILL}/customize.toml": SETTINGS})

    def customise(self, settings):
        return self.add({"_bmad/custom/bmad-almanac.toml": f"[workflow]\n{settings}\n"})

    def run(self, session_id=None, *, workflow="almanac", **options):
        return super().run(session_id, workflow=workflow, **options)


def delegate(task, **arguments):
    return call("run_subagent", task=task, **arguments)


def task_of(request):
    """A subagent's task, or "" for any other request."""
    texts = [item for item in request.items if isinstance(item, str) and "\n# Your task\n" in item]
    return texts[0].rpartition("# Your task\n")[2].strip() if texts else ""


def tasks_asked(model):
    return [task for task in map(task_of, model.requests) if task]


def with_subagents(script=lambda request: None):
    """Subagents follow `script`, and report at once where it gives None."""

    def reply(request):
        task = task_of(request)
        return (script(request) or Answer(f"Report on {task}.")) if task else diligent(request)

    return reply
