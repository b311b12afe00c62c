"""Volumes and workspace folders for the workspace on loopback. They follow the API's documentation."""

import base64
import posixpath
from itertools import count

from support.databricks_server import failure, page
from support.loopback import Response

VOLUME = "/Volumes/main/plans/store"
FILES, DIRECTORIES = "/api/2.0/fs/files", "/api/2.0/fs/directories"


def _children(paths, folder):
    """Whether each name directly in `folder` is a folder."""
    inside = (path.removeprefix(f"{folder}/") for path in sorted(paths) if path.startswith(f"{folder}/"))
    return {name.partition("/")[0]: "/" in name for name in inside}


def _is_under(path, folders):
    return any(f"{path}/".startswith(f"{folder}/") for folder in folders)


def _as_bytes(content):
    return content.encode() if isinstance(content, str) else content


class Volume:
    """One Volume. Names in its methods are relative to it, and those in its attributes are whole paths."""

    def __init__(self, server):
        self.files = {}
        self.denied = set()
        self.read_only = False
        self.page_size = 3
        self._modified, self._clock = {}, count(1)
        server.route("GET", f"{DIRECTORIES}(/.*)", self._guarded(self._list))
        server.route("GET", f"{FILES}(/.*)", self._guarded(self._get))
        server.route("PUT", f"{FILES}(/.*)", self._guarded(self.upload))
        server.route("DELETE", f"{FILES}(/.*)", self._guarded(self._delete))

    def add(self, files):
        for name, content in files.items():
            self.files[f"{VOLUME}/{name}"], self._modified[f"{VOLUME}/{name}"] = _as_bytes(content), next(self._clock)
        return self

    def read(self, name):
        return self.files[f"{VOLUME}/{name}"].decode()

    def edit(self, name, old, new):
        assert old in self.read(name)
        self.add({name: self.read(name).replace(old, new)})

    @property
    def names(self):
        return sorted(path.removeprefix(f"{VOLUME}/") for path in self.files)

    def upload(self, request, path):
        if path in self.files and request.query.get("overwrite") == "false":
            return failure(409, "ALREADY_EXISTS", "The file being created already exists.")
        self.add({path.removeprefix(f"{VOLUME}/"): request.body})
        return Response(status=204)

    def _guarded(self, handler):
        def answer(request, path):
            path = posixpath.normpath(path)
            if not _is_under(path, [VOLUME]):
                return failure(404, "NOT_FOUND", "The volume does not exist.")
            if _is_under(path, self.denied) or (self.read_only and request.method != "GET"):
                return failure(403, "PERMISSION_DENIED", "User does not have the privilege on the volume.")
            return handler(request, path)

        return answer

    def _list(self, request, folder):
        children = _children(self.files, folder)
        if not children and folder != VOLUME:
            return failure(404, "NOT_FOUND", "The directory being accessed is not found.")
        entries = [self._entry(f"{folder}/{name}", is_folder) for name, is_folder in children.items()]
        return page(request, "contents", entries, self.page_size)

    def _entry(self, path, is_folder):
        details = {} if is_folder else {"file_size": len(self.files[path]), "last_modified": self._modified[path]}
        return {"path": path + "/" * is_folder, "name": posixpath.basename(path), "is_directory": is_folder, **details}

    def _get(self, request, path):
        if path not in self.files:
            return failure(404, "NOT_FOUND", "The file being accessed is not found.")
        return Response(self.files[path])

    def _delete(self, request, path):
        if self.files.pop(path, None) is None:
            return failure(404, "NOT_FOUND", "The file being accessed is not found.")
        return Response(status=204)


class WorkspaceFiles:
    """Paths are the API's, without /Workspace in front."""

    def __init__(self, server):
        self.files = {}
        self.languages = {}
        """The files that are notebooks."""
        self.denied = set()
        server.route("GET", "/api/2.0/workspace/list", self._list)
        server.route("GET", "/api/2.0/workspace/export", self._export)

    def _list(self, request):
        path = request.query["path"]
        if _is_under(path, self.denied):
            return failure(403, "PERMISSION_DENIED", f"User does not have View permissions on {path}.")
        if path in self.files:
            return {"objects": [self._object(path, False)]}
        if not (children := _children(self.files, path)):
            return failure(404, "RESOURCE_DOES_NOT_EXIST", f"Path ({path}) doesn't exist.")
        return {"objects": [self._object(f"{path}/{name}", is_folder) for name, is_folder in children.items()]}

    def _object(self, path, is_folder):
        if path in self.languages:
            return {"path": path, "object_type": "NOTEBOOK", "language": self.languages[path]}
        if is_folder:
            return {"path": path, "object_type": "DIRECTORY"}
        return {"path": path, "object_type": "FILE", "size": len(_as_bytes(self.files[path]))}

    def _export(self, request):
        path = request.query["path"]
        if _is_under(path, self.denied):
            return failure(403, "PERMISSION_DENIED", f"User does not have View permissions on {path}.")
        if path not in self.files:
            return failure(404, "RESOURCE_DOES_NOT_EXIST", f"Path ({path}) doesn't exist.")
        return {"content": base64.b64encode(_as_bytes(self.files[path])).decode()}
