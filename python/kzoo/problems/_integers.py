"""A Python file whose module-level integers can be set from outside."""

from __future__ import annotations

import ast
import copy
import sys
from collections.abc import Iterator, Mapping
from types import ModuleType
from typing import Any

from .._sources import read
from ._files import digest

GIVEN = "__kzoo_integers__"
ARITHMETIC = (ast.Constant, ast.BinOp, ast.UnaryOp, ast.operator, ast.unaryop)
SEQUENCES = (ast.Tuple, ast.List)


def integer_in(node: ast.expr) -> int | None:
    """Its value, if it is plain arithmetic that gives an integer."""
    if not all(isinstance(part, ARITHMETIC) for part in ast.walk(node)):
        return None
    value = eval(compile(ast.Expression(node), "", "eval"))
    return value if type(value) is int and abs(value) <= 2**52 else None


def apart(statements: list[ast.stmt]) -> Iterator[ast.stmt]:
    """`height = width = 64` becomes two statements, so that each can be set alone."""
    for statement in statements:
        if isinstance(statement, ast.Assign) and integer_in(statement.value) is not None:
            for target in statement.targets:
                own = ast.Assign([target], copy.deepcopy(statement.value))
                yield ast.copy_location(own, statement)
        else:
            yield statement


class Program:
    """`rows = 4 * 1024` gives the integer `rows`, and `shape = (rows, 64)` gives `shape_1`."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.integers: dict[str, int] = {}
        tree: Any = compile(read(path), path, "exec", ast.PyCF_ONLY_AST, dont_inherit=True)
        tree.body = list(apart(tree.body))
        for statement in reversed(tree.body):  # of two assignments, the last counts
            if isinstance(statement, ast.Assign):
                statement.value = self.open(statement.targets[0], statement.value)
            elif isinstance(statement, ast.AnnAssign) and statement.value:
                statement.value = self.open(statement.target, statement.value)
        self.integers = dict(reversed(self.integers.items()))
        self.code = compile(ast.fix_missing_locations(tree), path, "exec", dont_inherit=True)

    def open(self, target: ast.expr, value: ast.expr) -> ast.expr:
        if isinstance(target, ast.Name) and not target.id.startswith("__"):
            return self.open_named(target.id, value)
        if isinstance(target, SEQUENCES) and isinstance(value, SEQUENCES):
            for i in reversed(range(len(value.elts) * (len(target.elts) == len(value.elts)))):
                value.elts[i] = self.open(target.elts[i], value.elts[i])
        return value

    def open_named(self, name: str, value: ast.expr) -> ast.expr:
        integer = integer_in(value)
        if integer is not None and name not in self.integers:
            self.integers[name] = integer
            given = ast.parse(f"{GIVEN}.get({name!r}, {integer})", mode="eval").body
            for part in ast.walk(given):
                ast.copy_location(part, value)
            return given
        if isinstance(value, SEQUENCES):
            for i, item in reversed(list(enumerate(value.elts))):
                if integer_in(item) != 1:  # which only lines a shape up for broadcasting
                    value.elts[i] = self.open_named(f"{name}_{i}", item)
        elif isinstance(value, ast.BinOp) and isinstance(value.left, SEQUENCES):
            self.open_named(name, value.left)
        return value

    def run(self, integers: Mapping[str, int], inherited: Mapping[str, Any]) -> ModuleType:
        name = f"kzoo_problem_{digest(self.path.encode(errors='replace'))}"
        module = sys.modules[name] = ModuleType(name)
        vars(module).update({k: v for k, v in inherited.items() if not k.startswith("__")})
        vars(module).update({"__file__": self.path, GIVEN: integers})
        exec(self.code, vars(module))
        return module
