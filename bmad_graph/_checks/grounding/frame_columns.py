"""The columns that PySpark code reads from a table, as in `spark.table("erp.vendor").select("name")`."""

import ast
import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from textwrap import dedent

from bmad_graph._checks.grounding.mentions import Line
from bmad_graph._checks.grounding.sql_columns import Statement

_TAKES_NAMES = {"select", "groupBy", "groupby", "orderBy", "sort", "dropDuplicates", "drop_duplicates"}
_DEFINES = {"alias", "withColumn", "withColumnRenamed"}
_KEEPS_COLUMNS = _TAKES_NAMES | _DEFINES | {"filter", "where", "agg", "distinct", "limit", "cache", "drop", "join"}
"""After any other method, a frame may have any columns."""
_READS_A_COLUMN = {"col", "sum", "min", "max", "avg", "mean", "count", "countDistinct", "asc", "desc", "to_date"}
_MOST_TABLES = 20


def frames(lines: Sequence[Line]) -> Iterator[Statement]:
    for is_code, group in groupby(lines, key=_is_code):
        block = list(group)
        if is_code and any(".table(" in line.text for line in block):
            try:
                # Python would warn of an escape that it doesn't know.
                tree = ast.parse(re.sub(r"\\.", " ", dedent("\n".join(line.text for line in block))))
                yield from _Reader(tree, block[0].number).statements
            except (SyntaxError, ValueError, RecursionError, MemoryError):
                continue


def _is_code(line: Line) -> bool:
    return line.setting == "code" and not line.text.lstrip().startswith(("```", "~~~"))


class _Reader(ast.NodeVisitor):
    def __init__(self, tree: ast.AST, first_line: int) -> None:
        self.statements: list[Statement] = []
        self._offset = first_line - 1
        self._variables: dict[str, list[str]] = {}
        self._frames: dict[ast.AST, list[str]] = {}
        """The tables behind each call that gives a frame."""
        defined = (text for call in _calls(tree) if _name(call) in _DEFINES for text in _texts(call.args))
        self._defined = {str(text.value).lower() for text in defined}
        self.visit(tree)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> None:
        outer, self._variables = self._variables, {}
        self.generic_visit(node)
        self._variables = outer

    def visit_Name(self, node: ast.Name) -> None:
        if isinstance(node.ctx, ast.Store):
            self._variables.pop(node.id, None)

    def visit_Assign(self, node: ast.Assign) -> None:
        self.visit(node.value)
        tables = self._tables(node.value)
        for target in node.targets:
            self.visit(target)
            if isinstance(target, ast.Name):
                self._variables[target.id] = tables

    def visit_Call(self, node: ast.Call) -> None:
        self.generic_visit(node)
        if not isinstance(node.func, ast.Attribute):
            return
        method, tables = node.func.attr, self._tables(node.func.value)
        if method == "table":
            self._frames[node] = [str(text.value) for text in _texts(node.args[:1])]
        if method == "join":
            others = self._tables(node.args[0]) if node.args else []
            tables = list(dict.fromkeys(tables + others)) if tables and others else []
        if 0 < len(tables) <= _MOST_TABLES and method in _KEEPS_COLUMNS:
            self._frames[node] = tables
            names = ((str(text.value), text.lineno + self._offset) for text in _columns(node))
            words = [each for each in names if each[0].isidentifier() and each[0].lower() not in self._defined]
            self.statements.append(Statement(tables, words))
            if method in ("select", "agg") and any(_is_unnamed(argument) for argument in node.args):
                self._frames[node] = []

    def _tables(self, node: ast.AST) -> list[str]:
        return self._variables.get(node.id, []) if isinstance(node, ast.Name) else self._frames.get(node, [])


def _columns(call: ast.Call) -> Iterator[ast.Constant]:
    arguments = [*call.args, *(each.value for each in call.keywords if each.arg in ("on", "subset"))]
    if _name(call) == "join":
        arguments = [*call.args[1:2], *arguments[len(call.args) :]]
    if _name(call) in _TAKES_NAMES or _name(call) == "join":
        yield from _texts(arguments)
    inner = [each for argument in arguments for each in _calls(argument)]
    # An argument that holds another frame, as `isin` may, names that frame's columns.
    if not any(_name(each) in _KEEPS_COLUMNS - {"alias"} for each in inner):
        yield from (text for each in inner if _name(each) in _READS_A_COLUMN for text in _texts(each.args[:1]))


def _is_unnamed(argument: ast.AST) -> bool:
    """Whether Spark names the result, as it does for `explode(tags)` and `address.*`."""
    if isinstance(argument, ast.Constant):
        return "." in str(argument.value)
    return not (isinstance(argument, ast.Call) and _name(argument) in ("alias", "col"))


def _calls(node: ast.AST) -> Iterator[ast.Call]:
    return (each for each in ast.walk(node) if isinstance(each, ast.Call))


def _name(call: ast.Call) -> str:
    return getattr(call.func, "attr", None) or getattr(call.func, "id", "")


def _texts(nodes: Sequence[ast.AST]) -> Iterator[ast.Constant]:
    for node in nodes:
        if isinstance(node, ast.List):
            yield from _texts(node.elts)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node
