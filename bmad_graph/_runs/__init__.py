"""Starting, resuming and inspecting runs: the Python API."""
