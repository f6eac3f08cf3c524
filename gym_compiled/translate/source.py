"""Stage 1: the syntax tree of a function, proven to be the one that is running.

A file may have been edited since it was imported. So its text is compiled afresh, and used only if
that gives the very code object that the function holds.
"""

import __future__

import ast
import functools
import linecache
import sys
import warnings
from collections.abc import Iterator
from types import CodeType
from typing import NamedTuple

from gym_compiled.translate.errors import Place, TooLarge, Untranslatable

type Definition = ast.FunctionDef | ast.Lambda

YIELDED = "<yielded>"
"""The local name under which a generator function collects its items."""

_LONGEST_BYTECODE = 40_000  # Bytes, or about a thousand lines. Just parsing much more would take a noticeable time.


class Source(NamedTuple):
    definition: Definition
    class_name: str  # Of the enclosing class, which private names are mangled with.


def source_of(code: CodeType) -> Source:
    if len(code.co_code) > _LONGEST_BYTECODE:
        raise TooLarge(f"{code.co_qualname} is too long", Place(code.co_filename, code.co_firstlineno))
    found = _find(code, code.co_filename)
    if found is None:
        linecache.checkcache(code.co_filename)  # The module may have been reloaded.
        _find.cache_clear()
        found = _find(code, code.co_filename)
    if found is not None:
        return found
    problem = "has changed since it was imported" if _text_of(code.co_filename) else "is not available"
    raise Untranslatable(f"the source of {code.co_qualname} {problem}", Place(code.co_filename, code.co_firstlineno))


@functools.lru_cache(maxsize=1024)
def _find(code: CodeType, file: str) -> Source | None:
    text = _text_of(file)
    flags = code.co_flags & __future__.annotations.compiler_flag
    for statement in _parse(text):
        if _first_line(statement) <= code.co_firstlineno <= (statement.end_lineno or 0):
            # Calls compile differently if the module imports the name. A notebook compiles each statement alone.
            for with_imports in (True, False):
                if code in _compile(text, statement, with_imports, flags) or code in _as_pytest_compiles(text, code):
                    matches = [found for found in _definitions(statement, "") if _defines(found.definition, code)]
                    return matches[-1] if matches else None
    return None


def _text_of(file: str) -> str:
    command = sys.orig_argv[-len(sys.argv) :][0] if file == "<string>" and sys.argv[:1] == ["-c"] else ""
    return "".join(linecache.getlines(file)) or command


@functools.lru_cache(maxsize=64)
def _parse(text: str) -> list[ast.stmt]:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text).body
    except SyntaxError, ValueError:
        return []


@functools.lru_cache(maxsize=256)
def _compile(text: str, statement: ast.stmt, with_imports: bool, flags: int) -> list[CodeType]:
    imports = [each for top in _parse(text) for each in _imports(top)] if with_imports else []
    module = ast.Module([*imports, statement], [])
    try:
        with warnings.catch_warnings(action="ignore"):
            return list(_code_objects(compile(module, "", "exec", flags, dont_inherit=True)))
    except SyntaxError:
        return []


def _as_pytest_compiles(text: str, code: CodeType) -> list[CodeType]:
    """In a test module, pytest rewrites each `assert` so that it can explain a failure."""
    if "@pytest_ar" not in code.co_names:
        return []
    sys.modules["_pytest.assertion.rewrite"].rewrite_asserts(module := ast.parse(text), text.encode(), code.co_filename)
    return list(_code_objects(compile(module, "", "exec", dont_inherit=True)))


def _imports(node: ast.AST) -> Iterator[ast.stmt]:
    if isinstance(node, ast.Import | ast.ImportFrom):
        if getattr(node, "module", "") != "__future__":
            yield node
    elif not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.expr):
        for child in ast.iter_child_nodes(node):
            yield from _imports(child)


def _code_objects(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _code_objects(constant)


def _first_line(node: ast.stmt | ast.expr) -> int:
    return min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))


@functools.lru_cache(maxsize=256)
def _definitions(top: ast.AST, class_name: str) -> list[Source]:
    """The functions within a statement, outer ones first."""
    found, pending = [], [(top, class_name)]
    for node, name in pending:
        if isinstance(node, ast.FunctionDef | ast.Lambda):
            found.append(Source(node, name))
        inner_name = node.name if isinstance(node, ast.ClassDef) else name
        pending += [(child, inner_name) for child in ast.iter_child_nodes(node)]
    return found


def _defines(definition: Definition, code: CodeType) -> bool:
    if _first_line(definition) != code.co_firstlineno or getattr(definition, "name", "<lambda>") != code.co_name:
        return False
    if isinstance(definition, ast.FunctionDef):
        return True
    # Lambdas can share a line. This one's instructions must lie within its body.
    body = definition.body
    start, end = (body.lineno, body.col_offset), (body.end_lineno or 0, body.end_col_offset or 0)
    spans = [((a or 0, c or 0), (b or 0, d)) for a, b, c, d in code.co_positions() if d]
    whole = ((definition.lineno, definition.col_offset), (definition.end_lineno, definition.end_col_offset))
    return bool(spans) and all((start <= span[0] and span[1] <= end) or span == whole for span in spans)


@functools.lru_cache(maxsize=1024)
def local_names(definition: Definition) -> frozenset[str]:
    """The names that a function binds."""
    names = {each.arg for each in ast.walk(definition.args) if isinstance(each, ast.arg)}
    foreign: set[str] = set()
    pending: list[ast.AST] = list(definition.body) if isinstance(definition.body, list) else [definition.body]
    for node in pending:
        match node:
            case ast.Yield() | ast.YieldFrom():
                names.add(YIELDED)
            case ast.Global(names=declared) | ast.Nonlocal(names=declared):
                foreign.update(declared)
            case ast.Name(id=name, ctx=ast.Store() | ast.Del()):
                names.add(name)
            case ast.alias():
                names.add(node.asname or node.name.partition(".")[0])
            case ast.FunctionDef() | ast.ExceptHandler() | ast.MatchAs() | ast.MatchStar() if node.name:
                names.add(node.name)
        if isinstance(node, ast.comprehension):
            pending += [node.iter, *node.ifs]
        elif not isinstance(node, ast.FunctionDef | ast.Lambda):
            pending += ast.iter_child_nodes(node)
    return frozenset(names - foreign)
