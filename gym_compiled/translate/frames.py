"""Where names live while a function is being run."""

import ast
import builtins
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from types import CellType
from typing import Any

from gym_compiled.lazy_imports import finish_imports
from gym_compiled.translate.errors import Refused, Untranslatable
from gym_compiled.translate.heap import Dict, Namespace
from gym_compiled.translate.paths import tracer
from gym_compiled.translate.sequences import or_raise
from gym_compiled.translate.source import Definition
from gym_compiled.translate.values import MISSING, Symbolic, Value


@dataclass(frozen=True)
class Surroundings:
    """What a real function brings with it.

    Attributes:
        is_library: Whether it is one of the translator's own, whose lines mean nothing to a user.
    """

    file: str
    class_name: str
    globals: dict[str, Any]
    cells: Mapping[str, CellType]
    is_library: bool


class Frame(Namespace):
    """The local names of one call, or of one turn of a comprehension.

    Attributes:
        is_captured: Whether a function or iterator made here may outlive the call.
        has_moved_on: Whether the comprehension has gone on to its next turn.
        first_argument: What `super()` is bound to.
    """

    is_captured = has_moved_on = False
    first_argument: Value = MISSING

    def __init__(self, around: Surroundings, parent: Frame | None, names: Collection[str], content: Any) -> None:
        self.around, self.parent, self.names = around, parent, names
        super().__init__(content)

    def _owner(self, name: str) -> Frame | None:
        frame: Frame | None = self
        while frame is not None and name not in frame.names:
            frame = frame.parent
        if frame is not None and frame.has_moved_on:
            raise Untranslatable("a function that uses a comprehension's variable later")
        return frame

    def load(self, name: str) -> Value:
        if (owner := self._owner(name)) is not None:
            return or_raise(owner.get(name), UnboundLocalError(f"`{name}` has no value"))
        around, live = self.around, tracer().live
        name = self.mangled(name)
        if name in around.cells:
            try:
                return live.adopt(live.watch.attribute(around.cells[name], "cell_contents"), name)
            except ValueError:
                tracer().throw(NameError(name))
        finish_imports(around.globals, [name])
        found = around.globals.get(name, MISSING) if around.is_library else live.watch.item(around.globals, name)
        found = vars(builtins).get(name, MISSING) if found is MISSING else found
        return or_raise(live.adopt(found, name, is_global=True), NameError(name))

    def store(self, name: str, value: Value) -> None:
        if (owner := self._owner(name)) is None:
            raise Refused(f"`{name}` is global or nonlocal, so a change outlasts the episode")
        owner.set(name, value)

    def mangled(self, name: str) -> str:
        is_private = name.startswith("__") and not name.endswith("__") and self.around.class_name
        return f"_{self.around.class_name.lstrip('_')}{name}" if is_private else name

    def capture(self) -> Frame:
        frame: Frame | None = self
        while frame is not None:
            frame.is_captured, frame = True, frame.parent
        return self


@dataclass(frozen=True, eq=False)
class Function(Symbolic):
    """A function that is ready to be run: a real one, or one that the traced code defines."""

    definition: Definition
    around: Surroundings
    parent: Frame | None
    defaults: tuple[Value, ...]
    keyword_defaults: dict[str, Value]

    def bind(self, args: tuple[Value, ...], keywords: dict[str, Value]) -> dict[str, Value]:
        """The values of the parameters in a call."""
        spec: ast.arguments = self.definition.args
        positional = [each.arg for each in spec.posonlyargs + spec.args]
        named = [each.arg for each in spec.args + spec.kwonlyargs]
        bound = dict(zip(positional, args, strict=False))
        extra = {name: value for name, value in keywords.items() if name not in named}
        fits = not (bound.keys() & (keywords.keys() - extra.keys()))
        defaults = dict(zip(reversed(positional), reversed(self.defaults), strict=False)) | self.keyword_defaults
        bound = defaults | bound | {name: value for name, value in keywords.items() if name in named}
        fits &= bound.keys() == {*positional, *named}
        if not fits or (len(args) > len(positional) and not spec.vararg) or (extra and not spec.kwarg):
            raise Untranslatable(f"these arguments to {getattr(self.definition, 'name', 'a lambda').lstrip('_')}")
        if spec.vararg:
            bound[spec.vararg.arg] = args[len(positional) :]
        if spec.kwarg:
            bound[spec.kwarg.arg] = Dict(dict(extra.items()))
        return bound
