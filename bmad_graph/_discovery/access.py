"""Which files a model may read. It may have been told to ask for anything, so the limits are here."""

import os
import re
from pathlib import Path, PurePath

from bmad_graph._discovery.gitignore import IgnoreRules

_PRIVATE_FOLDERS = frozenset({".git", ".hg", ".svn", ".bmad-graph", ".langgraph_api"})
_SECRET_NAME = re.compile(
    r"""
      \.env.* | .*\.env
    | \.(ssh|aws|azure|gnupg|kube|docker|terraform|databricks)
    | [._]netrc | \.(pgpass|npmrc|pypirc|databrickscfg|git-credentials|htpasswd|my\.cnf|boto|s3cfg|\w+_history)
    | id_(rsa|dsa|ecdsa|ed25519)(?!.*\.pub$).* | kubeconfig
    | .*\.(pem|key|p8|p12|pfx|ppk|jks|keystore|keytab|kdbx|gpg|tfvars|tfvars\.json|tfstate|tfstate\..*)
    """,
    re.VERBOSE | re.DOTALL,
)
# These words give away a settings file. Code, SQL and documents use them to speak about secrets.
_SECRET_WORD = re.compile(
    r"(?<![a-z])(secrets?|credentials?|creds|passwords?|passwd|token|(api|private|access)[-_]?keys?"
    r"|service[-_]?account)(?![a-z])"
)
_SETTINGS_SUFFIXES = frozenset(
    {"", ".json", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf", ".properties", ".xml", ".txt", ".csv"}
)
_SECRET_FOLDERS = frozenset({"secrets", ".secrets", "credentials", ".credentials"})
_BACKUP_SUFFIX = re.compile(r"(\.(bak|old|orig|backup)|~)$")


def refusal(root: Path, path: Path, *, honour_gitignore: bool = True) -> str | None:
    """Why a model may not read `path`, as a clause such as "it is ignored by git", or None if it may.

    A relative `path` starts at `root`. It need not exist. A link is judged by its own name and by its target's.
    """
    try:
        real_root, target = Path(os.path.realpath(root)), Path(os.path.realpath(root / path))
    except (OSError, ValueError):
        return "it is not a valid path"
    if not target.is_relative_to(real_root):
        return "it is outside the folders that may be read"
    names = {target.relative_to(real_root): None}
    written = Path(os.path.normpath((root / path).absolute()))
    for base in (Path(os.path.normpath(root.absolute())), real_root):
        if written.is_relative_to(base):
            names[written.relative_to(base)] = None
    is_folder = os.path.isdir(target)  # noqa: PTH112 - Path.is_dir raises on a name that is too long.
    for name in names:
        if reason := name_refusal(name, is_folder):
            return reason
        if honour_gitignore and _is_ignored(real_root, name, is_folder):
            return "it is ignored by git"
    return None


def name_refusal(relative: PurePath, is_folder: bool) -> str | None:
    """The part of `refusal` that needs only the name."""
    # Windows and macOS open ".ENV" as ".env", and Windows drops closing dots and spaces.
    parts = [_BACKUP_SUFFIX.sub("", part.casefold().rstrip(". ")) for part in relative.parts]
    if not _PRIVATE_FOLDERS.isdisjoint(parts):
        return "it belongs to version control or to a run's own state"
    if any(map(_SECRET_NAME.fullmatch, parts)) or (parts and not is_folder and _is_secret_settings(parts)):
        return "its name suggests that it holds secrets"
    return None


def _is_secret_settings(parts: list[str]) -> bool:
    *folders, name = parts
    if PurePath(name).suffix not in _SETTINGS_SUFFIXES:
        return False
    return bool(_SECRET_WORD.search(name)) or not _SECRET_FOLDERS.isdisjoint(folders)


def _is_ignored(root: Path, relative: PurePath, is_folder: bool) -> bool:
    rules, entry = IgnoreRules.at(root), root
    for depth, part in enumerate(relative.parts, start=1):
        entry /= part
        if rules.ignores(entry, is_folder or depth < len(relative.parts)):
            return True
        rules = rules.inside(entry)
    return False
