"""YAML that always loads to a small, JSON-shaped value."""

from typing import Any

import yaml

MAX_NODES = 50_000


class _Loader(yaml.SafeLoader):
    def construct_text(self, node: yaml.ScalarNode) -> str:
        return str(node.value)


for _tag in ("timestamp", "binary"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.construct_text)


def load_yaml(text: str) -> Any:
    """The value of `text`, with dates left as text. Raises ValueError with the line and the cause."""
    try:
        loader = _Loader(text)
        root = loader.get_single_node()
        if root is None:
            return None
        _refuse_alias_bomb(root)
        return loader.construct_document(root)
    except yaml.MarkedYAMLError as error:
        where = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise ValueError(f"{where}{error.problem}") from error
    except yaml.YAMLError as error:
        raise ValueError(str(error).splitlines()[0]) from error
    except RecursionError as error:
        raise ValueError("it is nested too deeply") from error


def dump_yaml(value: Any) -> str:
    return yaml.safe_dump(value, sort_keys=False, allow_unicode=True, width=1_000_000)


def _refuse_alias_bomb(root: yaml.Node) -> None:
    pending, count = [root], 1
    while pending:
        node = pending.pop()
        if isinstance(node, yaml.ScalarNode):
            continue
        children = [part for pair in node.value for part in pair] if isinstance(node, yaml.MappingNode) else node.value
        count += len(children)
        if count > MAX_NODES:
            raise ValueError(f"it expands to more than {MAX_NODES:,} values")
        pending += children
