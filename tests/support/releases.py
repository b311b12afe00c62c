"""Upstream BMAD releases, installed from npm by their own installers and cached between test runs.

`python tests/support/releases.py` fills the cache ahead of the tests.
"""

import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from filelock import FileLock

RELEASES = ("6.0.4", "6.3.0", "6.8.0", "6.12.0")
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "bmad-graph-tests"
NO_NODE = "Upstream BMAD releases are installed from npm, and Node is not on the PATH."

# The installers look for updates and have no switch for it. They work without a network, so they get none.
NO_NETWORK = """
require("node:net").Socket.prototype.connect = function () {
  process.nextTick(() => this.destroy(new Error("the network is switched off")));
  return this;
};
"""


def release_project(version, destination):
    """Copy a project with that release installed to `destination`, and return `destination`."""
    shutil.copytree(installed_release(version), destination, dirs_exist_ok=True)
    return destination


def installed_release(version):
    """The cached project itself, for tests that change nothing in it."""
    home = CACHE / version
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(CACHE / f"{version}.lock"):
        if not (home / "installed").exists():
            if not _has_node():
                (pytest.fail if os.environ.get("CI") else pytest.skip)(NO_NODE)
            _install(version, home)
    return home / "project"


def _has_node():
    return bool(shutil.which("node") and shutil.which("npm"))


def _install(version, home):
    shutil.rmtree(home, ignore_errors=True)
    project, tool = home / "project", home / "tool"
    project.mkdir(parents=True)
    tool.mkdir()
    quiet = ["--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier"]
    _run([shutil.which("npm"), "install", "--prefix", tool, *quiet, f"bmad-method@{version}"], tool)

    (tool / "no-network.cjs").write_text(NO_NETWORK)
    offline = {"npm_config_offline": "true", "npm_config_update_notifier": "false"}
    script = (tool / "node_modules/.bin/bmad-method").resolve()
    installer = ["node", "--require", tool / "no-network.cjs", script, "install"]
    shims = ["--shims"] if "--shims" in _run([*installer, "--help"], tool, offline) else []
    answers = ["--modules", "bmm", "--tools", "claude-code", "--user-name", "Sam", "--yes"]
    _run([*installer, "--directory", project, *answers, *shims], tool, offline)
    shutil.rmtree(tool)
    (home / "installed").touch()


def _run(command, folder, environment=None):
    done = subprocess.run(
        command,
        cwd=folder,
        env=os.environ | (environment or {}),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=400,
    )
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return done.stdout


if __name__ == "__main__":
    if _has_node() or os.environ.get("CI"):
        with ThreadPoolExecutor(len(RELEASES)) as pool:
            list(pool.map(installed_release, RELEASES))
    else:
        print(f"{NO_NODE} The tests that need them will be skipped.")
