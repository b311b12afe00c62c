"""The columns that PySpark code reads from a table, as in `spark.table("erp.vendor").select("name")`."""

import ast
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import groupby
from textwrap import dedent

from bmad_graph._checks.grounding.mentions import Line
from bmad_graph._checks.grounding.ordinary import OF_A_DATA_FRAME
from bmad_graph._checks.grounding.sql_columns import Statement, columns_in_expression

_TAKES_NAMES = {"select", "groupBy", "groupby", "orderBy", "sort", "dropDuplicates", "drop_duplicates", "partitionBy"}
_TAKES_SQL = {"filter", "where", "selectExpr"}
_DEFINES = {"alias": 0, "withColumn": 0, "withColumnRenamed": 1}
"""Which argument is the new name."""
_KEEPS_COLUMNS = {*_TAKES_NAMES, *_TAKES_SQL, *_DEFINES, "agg", "distinct", "limit", "cache", "drop", "join"}
"""After any other method, a frame may have any columns."""
_READS_A_COLUMN = re.compile(
    r"col|sum|min|max|avg|mean|count(Distinct|_distinct)?|asc|desc|first|last|lag|lead|collect_(set|list)|coalesce|round"
    r"|abs|lower|upper|trim|length|explode|to_(date|timestamp)|unix_timestamp|date(diff|_add|_sub|_format)|year|month|hour"
)
_NOT_PYTHON = re.compile(r"\\.|^[%!].*", re.MULTILINE)
"""A notebook's commands, and escapes, of which Python would warn."""
_ALIAS_IN_SQL = re.compile(r"\bas +`?(\w+)", re.IGNORECASE)
_MOST_TABLES = 20


def frames(lines: Sequence[Line]) -> Iterator[Statement]:
    for is_code, group in groupby(lines, key=_is_code):
        block = list(group)
        if is_code and any(".table(" in line.text for line in block):
            try:
                tree = ast.parse(_NOT_PYTHON.sub(" ", dedent("\n".join(line.text for line in block))))
                yield from _Reader(tree, block[0].number).statements
            except (SyntaxError, ValueError, RecursionError, MemoryError):
                continue


def _is_code(line: Line) -> bool:
    return line.setting == "code" and not line.is_a_fence


class _Reader(ast.NodeVisitor):
    def __init__(self, tree: ast.AST, first_line: int) -> None:
        self.statements: list[Statement] = []
        self._offset = first_line - 1
        self._variables: dict[str, ast.AST] = {}
        self._aliases: dict[str, list[str]] = {}
        self._frames: dict[ast.AST, list[str]] = {}
        """The tables behind each call that gives a frame."""
        self._defined = {name.lower() for call in _calls(tree) for name in _defined_by(call)}
        tested = (node.left for node in ast.walk(tree) if isinstance(node, ast.Compare))
        self._defined |= {text.lower() for text, _ in _texts(list(tested))}  # As in `"x" in df.columns`.
        self._windows_read: set[tuple[ast.AST, tuple[str, ...]]] = set()
        self.visit(tree)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> None:
        outer = self._variables
        self._variables = {name: value for name, value in outer.items() if name.isupper()}
        self.generic_visit(node)
        self._variables = outer

    def visit_If(self, node: ast.If) -> None:
        """What either branch assigns is unknown after it."""
        before, changed = self._variables, set()
        for branch in (node.body, node.orelse):
            self._variables = dict(before)
            for statement in branch:
                self.visit(statement)
            changed |= before.items() - self._variables.items()
        self._variables = dict(before.items() - changed)

    def visit_Name(self, node: ast.Name) -> None:
        if isinstance(node.ctx, ast.Store):
            self._variables.pop(node.id, None)

    def visit_Assign(self, node: ast.Assign) -> None:
        self.visit(node.value)
        value = self._value(node.value)
        for target in node.targets:
            self.visit(target)
            if isinstance(target, ast.Name):
                self._variables[target.id] = value

    def visit_Call(self, node: ast.Call) -> None:
        self.generic_visit(node)
        method, first = _name(node), [self._value(each) for each in node.args[:1]]
        tables = self._tables(node.func.value) if isinstance(node.func, ast.Attribute) else []
        others = self._tables(first[0]) if first else []
        if method in ("table", "broadcast"):
            self._frames[node] = others or [text for text, _ in _texts(first)]
        elif method == "join":
            tables = list(dict.fromkeys(tables + others)) if tables and others else []
        elif method == "alias" and tables:
            self._aliases |= {text: tables for text, _ in _texts(first)}
        if 0 < len(tables) <= _MOST_TABLES and method in _KEEPS_COLUMNS:
            self._frames[node] = tables if _names_its_columns(node, self._aliases) else []
            self._read(node, tables)

    def _read(self, call: ast.Call, tables: list[str]) -> None:
        method = _name(call)
        positional = call.args[1:] if method == "join" else call.args
        arguments = [*positional, *(each.value for each in call.keywords if each.arg in ("on", "subset"))]
        if method == "join":
            self._add(tables, _texts(arguments[:1]))
        elif method in _TAKES_NAMES:
            self._add(tables, _texts(arguments))
        elif method in _TAKES_SQL:
            self._add(tables, ((name, at) for text, at in _texts(arguments) for name in columns_in_expression(text)))
        nodes = [node for argument in arguments for node in ast.walk(argument)]
        # Another frame in an argument, as `isin` may hold, has columns of its own.
        if not any(
            isinstance(node, ast.Call) and _name(node) in ("select", "agg", "filter", "where") for node in nodes
        ):
            self._read_expressions(nodes, tables)

    def _read_expressions(self, nodes: list[ast.AST], tables: list[str]) -> None:
        methods = {node.func for node in nodes if isinstance(node, ast.Call)}
        for node in nodes:
            if isinstance(node, ast.Attribute) and node not in methods and node.attr not in OF_A_DATA_FRAME:
                self._add(self._tables(node.value), [(node.attr, node.lineno)])
            elif isinstance(node, ast.Subscript):
                self._add(self._tables(node.value), _texts([node.slice]))
            elif isinstance(node, ast.Call) and _READS_A_COLUMN.fullmatch(_name(node)):
                self._add(tables, _texts(node.args[:1]))
            elif isinstance(node, ast.Call) and _name(node) == "over" and node.args:
                self._read_window(self._value(node.args[0]), tables)

    def _read_window(self, window: ast.AST, tables: list[str]) -> None:
        if (window, tuple(tables)) not in self._windows_read:
            self._windows_read.add((window, tuple(tables)))
            calls = (each for each in _calls(window) if _name(each) in (*_TAKES_NAMES, "col", "asc", "desc"))
            self._add(tables, (text for each in calls for text in _texts(each.args)))

    def _add(self, tables: list[str], names: Iterable[tuple[str, int]]) -> None:
        for written, line in names:
            alias, _, name = written.rpartition(".")
            owners = self._aliases.get(alias, []) if alias else tables
            if owners and name.isidentifier() and name.lower() not in self._defined:
                self.statements.append(Statement(owners, [(name, line + self._offset)]))

    def _value(self, node: ast.AST) -> ast.AST:
        return self._variables.get(node.id, node) if isinstance(node, ast.Name) else node

    def _tables(self, node: ast.AST) -> list[str]:
        return self._frames.get(self._value(node), [])


def _defined_by(call: ast.Call) -> Iterator[str]:
    for text, _ in _texts(call.args[_DEFINES.get(_name(call), 0) :]):
        if _name(call) not in _DEFINES:
            yield from _ALIAS_IN_SQL.findall(text)
        elif not _reads(call, text):
            yield text


def _reads(call: ast.Call, name: str) -> bool:
    """As in `F.sum("tax").alias("tax")`, where the alias does not make the column."""
    sources = [call.func] if _name(call) == "alias" else call.args[1:] if _name(call) == "withColumn" else []
    reading = (each for source in sources for each in _calls(source) if _READS_A_COLUMN.fullmatch(_name(each)))
    return any(text == name for each in reading for text, _ in _texts(each.args[:1]))


def _names_its_columns(call: ast.Call, aliases: Collection[str]) -> bool:
    """Not so where a name is computed, or is left to Spark, as for `explode(tags)` and the field `address.city`."""
    if _name(call) in ("select", "agg", "groupBy", "groupby"):
        return all(_is_named(each, aliases) for each in call.args)
    if _name(call) == "selectExpr":
        texts = [text for text, _ in _texts(call.args)]
        return len(texts) == len(call.args) and all(re.fullmatch(r"\*|\w+|.* as \w+", t, re.I | re.S) for t in texts)
    at = _DEFINES.get(_name(call))
    return at is None or any(_texts(call.args[at : at + 1]))


def _is_named(argument: ast.AST, aliases: Collection[str]) -> bool:
    if isinstance(argument, ast.Call) and _name(argument) == "col":
        return all(_is_named(each, aliases) for each in argument.args)
    if isinstance(argument, ast.Call):
        return _name(argument) == "alias" and any(_texts(argument.args))
    if isinstance(argument, ast.Constant):
        owner = str(argument.value).rpartition(".")[0]
        return not owner or owner in aliases
    return isinstance(argument, ast.Attribute | ast.Subscript) and isinstance(argument.value, ast.Name)


def _calls(node: ast.AST) -> Iterator[ast.Call]:
    return (each for each in ast.walk(node) if isinstance(each, ast.Call))


def _name(call: ast.Call) -> str:
    return getattr(call.func, "attr", None) or getattr(call.func, "id", "")


def _texts(nodes: Sequence[ast.AST]) -> Iterator[tuple[str, int]]:
    """Each string with its line."""
    for node in nodes:
        if isinstance(node, ast.List):
            yield from _texts(node.elts)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value, node.lineno
