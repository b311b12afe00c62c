"""Starts contenders on equal terms, and makes the baseline's environment."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from side_by_side.verification import Failure

HERE = Path(__file__).parent
REQUIREMENTS = HERE / "adk-requirements.txt"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "bmad-graph-bench"
NO_TELEMETRY = {
    "OTEL_SDK_DISABLED": "true",
    "ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS": "false",
    "LANGSMITH_TRACING": "false",
}


@dataclass
class Finished:
    output: str
    began: float
    seconds: float
    processor_seconds: float
    peak_bytes: int


def run(command: list[str], project: Path, scratch: Path, variables: dict[str, str] | None = None) -> Finished:
    """None of the user's keys, settings or proxies reach the command, and it keeps bytecode as an install does."""
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(scratch / "home"),
        "PYTHONUTF8": "1",
        "PYTHONPYCACHEPREFIX": str(CACHE / "bytecode"),
        **NO_TELEMETRY,
        **(variables or {}),
    }
    report = scratch / "stopwatch.json"
    done = subprocess.run(
        [sys.executable, "-I", HERE / "stopwatch.py", report, *command],
        cwd=project,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
    )
    figures = {"code": done.returncode} if done.returncode else json.loads(report.read_text())
    if code := figures.pop("code"):
        raise Failure(f"`{' '.join(command)}` exited with {code}:\n{done.stdout[-1500:]}{done.stderr[-1500:]}")
    return Finished(done.stdout, **figures)


def adk_python() -> str:
    """Made on first use, and again when the pins or our Python change."""
    digest = hashlib.sha256(REQUIREMENTS.read_bytes() + sys.version.encode()).hexdigest()[:12]
    home = CACHE / f"adk-{digest}"
    python = str(home / "bin/python")
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(CACHE / "adk.lock"):
        if not (home / "installed").exists():
            print(f"Installing Google ADK in {home}", file=sys.stderr)
            shutil.rmtree(home, ignore_errors=True)
            if shutil.which("uv"):
                make, install = ["uv", "venv", "-q", "-p", sys.executable], ["uv", "pip", "install", "-p", python]
            else:
                make = [sys.executable, "-m", "venv"]
                install = [python, "-m", "pip", "install", "--disable-pip-version-check", "--no-compile"]
            for command in ([*make, home], [*install, "-q", "-r", REQUIREMENTS]):
                if subprocess.run(command, stdout=sys.stderr).returncode:
                    raise Failure("Google ADK could not be installed. Leave the baseline out with --only.")
            (home / "installed").touch()
    return python
