"""Stage 4, second half: the source of a kernel module, with only what the results depend on."""

import builtins
import keyword
import re
import textwrap
from typing import Any, NamedTuple

import numpy as np

import gym_compiled
from gym_compiled.translate import runtime
from gym_compiled.translate.episode import Program, Stage
from gym_compiled.translate.errors import TooLarge
from gym_compiled.translate.functions import NUMBER, Body, needs, table_text
from gym_compiled.translate.graph import BOOL, F32, F64, INT, MAX_OPERATIONS, Node
from gym_compiled.translate.slots import Slot

MAX_TABLE_CELLS = 200_000

_WIDTHS = ((600, 8), (120, 16))  # Over this many operations, `step` takes this many lanes at a time.
_WEIGHTS = {"gather": 16, "call": 4}
_FIELD_TYPES = {BOOL: "Flag", INT: "I64", F32: "F32", F64: "F64"}
_RESERVED = {
    *gym_compiled.__all__, *runtime.__all__, *keyword.kwlist, *dir(builtins), "state", "own", "lane", "seed", "episode",
    "setup", "actions", "outcome", "live", "stuck", "failed", "np", "draws", "observation", "dtype",
}  # fmt: skip
_TAKEN_PATTERN = re.compile(r"(v|running|turns_running|next_v|generator_|parameter_|TABLE_)\d|inner|(reset|step)_order")

_numbers_seen: dict[int, tuple[list[str], set[int]]] = {}
"""By the hash of a kernel's text without its numbers: the numbers that it first had, and which have since differed."""


class Source(NamedTuple):
    """A kernel module's text, and the values of the parameters in its setup."""

    text: str
    parameters: dict[str, float]


def emit(program: Program, origin: Any, saves_generators: bool) -> Source:
    return _with_parameters(_Module(program, origin, saves_generators).text())


class _Module:
    def __init__(self, program: Program, origin: Any, saves_generators: bool) -> None:
        self._program, self._origin = program, origin
        self._fields: dict[Slot, str] = {}
        self._tables: dict[str, str] = {}
        effects = program.reset.effects + program.step.effects
        drawn = {each.detail[0] for each in effects if each.op in ("draw", "order")}
        self._orders = [each for each in effects if each.op == "order"]
        self._generators = sorted(drawn | (program.generators.keys() if saves_generators else set()))
        self._saved = self._generators if saves_generators else []
        self._step_nodes = self._needed(program.step)
        self._reset_nodes = self._needed(program.reset)
        weight = sum(_WEIGHTS.get(node.op, 1) for node in self._step_nodes)
        self._width = next((width for size, width in _WIDTHS if weight > size and not program.inner), None)
        if sum(not node.is_constant for node in self._step_nodes) > MAX_OPERATIONS:
            raise TooLarge(f"over {MAX_OPERATIONS:,} operations")

    def _needed(self, stage: Stage) -> set[Node]:
        """What a stage must evaluate. A slot that `step` is found to read becomes a field."""
        pending = [each for each in stage.effects if each.op != "seed" or each.detail in self._generators]
        pending += self._results(stage)
        needed: set[Node] = set()
        while pending:
            if (node := pending.pop()) not in needed:
                needed.add(node)
                pending += needs(node)
                if node.op == "state":
                    self._fields[node.detail] = self._new_name(node.detail.name)
                    pending.append(stage.state.get(node.detail, node))
        return needed

    def _results(self, stage: Stage) -> list[Node]:
        return [*stage.observation, *stage.outcome.values(), stage.failed, *self._stores(stage).values()]

    def _stores(self, stage: Stage) -> dict[str, Node]:
        changed = {slot: node for slot, node in stage.state.items() if node.op != "state" or node.detail is not slot}
        return {self._fields[slot]: node for slot, node in changed.items() if slot in self._fields}

    def _new_name(self, wanted: str) -> str:
        name = re.sub(r"[^a-zA-Z0-9]+", "_", wanted).strip("_")
        name = name if name.isidentifier() and not _TAKEN_PATTERN.match(name) else f"field_{name}"
        while name in _RESERVED or name in self._fields.values():
            name += "_"
        return name

    def _name_of(self, node: Node) -> str:
        if node.op == "state":
            return self._fields[node.detail]
        if len(node.detail) > MAX_TABLE_CELLS:
            raise TooLarge(f"it looks things up in a table of over {MAX_TABLE_CELLS:,} numbers")
        return self._tables.setdefault(table_text(node.detail), f"TABLE_{len(self._tables)}")

    def text(self) -> str:
        functions = "\n\n\n".join("\n".join(lines) for lines in (self._reset(), self._observe(), self._step()))
        tables = [
            "\n    ".join(textwrap.wrap(f"{name} = {text}", 116, break_on_hyphens=False))
            for text, name in self._tables.items()
        ]
        body = "\n".join([*self._setup(), *tables, "", "", *self._state(), "", "", functions, "", ""])
        skips = ", skips_idle_lanes=True" if self._width else ""
        body += f"\nKERNEL = Kernel(state=State, setup=SETUP, reset=reset, observe=observe, step=step{skips})\n"
        words = set(re.findall(r"(?<![.\w])\w+", body))
        imports = {
            "gym_compiled": sorted(words & {*gym_compiled.__all__, "draws"}),
            "gym_compiled.direct": ["lowered_directly"],
            "gym_compiled.kernel": sorted(words & {"ENTRY_POINTS"}),
            "gym_compiled.translate.graph": sorted(words & {"MIN_INT"}),
            "gym_compiled.translate.runtime": sorted(words & set(runtime.__all__)),
        }
        heading = f'"""{self._program.name}, translated from its Python. Editing this file changes nothing."""'
        lines = [heading, "", "from typing import Annotated", "", "import numpy as np", ""]
        lines += [f"from {module} import {', '.join(names)}" for module, names in imports.items() if names]
        return "\n".join([*lines, "", body])

    def _setup(self) -> list[str]:
        if (inner := self._program.inner) is None:
            return ["SETUP = np.dtype([<parameters>])"]
        return [
            f"INNER_STATE = np.{inner.env.kernel.state.dtype!r}",
            f"INNER_SETUP = np.{inner.env.kernel.setup!r}",
            'SETUP = np.dtype([("inner_kernel", ENTRY_POINTS), ("inner", INNER_SETUP), <parameters>])',
        ]

    def _state(self) -> list[str]:
        program = self._program
        is_single = all(_fits_float32(each) for each in program.reset.observation + program.step.observation)
        fields = [
            "live: Flag  # Neither ended nor flagged.",
            _rows("observation", F32 if is_single else F64, len(program.step.observation)),
        ]
        fields += [
            f"{name}: {_FIELD_TYPES[slot.kind]}"
            for slot, name in sorted(self._fields.items(), key=lambda pair: pair[1])
        ]
        fields += [f"{name}: Generator" for name in self._generators] + [
            f"{name}_at_start: Generator" for name in self._saved
        ]
        fields += [_rows(each.detail.rows, INT, each.detail.size + 1) for each in self._orders]
        if program.inner is not None:
            env = program.inner.env
            fields += [
                "inner: Annotated[Block, INNER_STATE]",
                "inner_kernel: Annotated[Block, ENTRY_POINTS]",
                "inner_outcome: Outcome",
                "inner_seed: I64",
                "inner_episode: I64",
                _rows("inner_observations", F32, int(np.prod(env.observation_space.shape))),
                _rows("inner_actions", F64, int(np.prod(env.action_space.shape or ()))),
            ]
        return ["class State(Block):", *(f"    {field}" for field in fields), "<fields>"]

    def _reset(self) -> list[str]:
        stage = self._program.reset
        body = Body(self._reset_nodes, self._results(stage), False, self._name_of)
        for name, node in self._stores(stage).items():
            body.line(f"own.{name} = {body.text(node)}")
        for row, node in enumerate(stage.observation):
            body.line(f"state.observation[{row}, lane] = {body.text(node)}")
        body.line(f"own.live = ~({body.text(stage.failed)}){' & ~stuck' * body.has_loops}")
        saves = [f"    copy_generator(own.{name}, own.{name}_at_start)" for name in self._saved]
        return [
            "@lowered_directly()",
            "def reset(state, lane, seed, episode, setup):",
            "    own = state[lane]<copies>",
            *saves,
            *body.lines,
        ]

    def _observe(self) -> list[str]:
        lines, row, place = ["@lowered_directly()", "def observe(state, observations):"], 0, 0
        for leaf in self._program.observed:
            origin = [0.0] * leaf.width if self._origin is None else self._origin[place : place + leaf.width].tolist()
            if leaf.choices is None and not any(origin):
                lines += [
                    f"    for row in range({leaf.size}):",
                    f"        observations[{place} + row] = state.observation[{row} + row]",
                ]
            elif leaf.choices is None:
                lines += [
                    f"    observations[{place + each}] = as_float64(state.observation[{row + each}])"
                    f" - {NUMBER}+{less!r}{NUMBER}"
                    for each, less in enumerate(origin)
                ]
            else:
                lines += self._one_hot(leaf.choices, row, place, origin)
            row, place = row + leaf.size, place + leaf.width
        return lines

    def _one_hot(self, choices: Any, first_row: int, first_place: int, origin: list[float]) -> list[str]:
        lines, place = [], first_place
        for row, (first, count) in enumerate(zip(*choices, strict=True), first_row):
            own = np.array(origin[place - first_place :][:count])
            table = self._tables.setdefault(table_text(own), f"TABLE_{len(self._tables)}") if own.any() else ""
            chosen = f"chosen == {first} + choice"
            lines += [f"    chosen = state.observation[{row}]", f"    for choice in range({count}):"]
            lines += [
                f"        observations[{place} + choice] = "
                + (f"as_float64({chosen}) - {table}[choice]" if table else chosen)
            ]
            place += count
        return lines

    def _step(self) -> list[str]:
        stage = self._program.step
        body = Body(self._step_nodes, self._results(stage), True, self._name_of)
        for name, node in self._stores(stage).items():
            body.line(f"state.{name} = {body.text(node)}")
        for row, node in enumerate(stage.observation):
            body.line(f"state.observation[{row}] = {body.text(node)}")
        reward, terminated, truncated = map(body.text, stage.outcome.values())
        body.line(f"failed = ~live | ({body.text(stage.failed)}){' | stuck' * body.has_loops}")
        body.line(f"outcome.reward = where(failed, like(as_float64(live), np.nan), {reward})")
        body.line(f"outcome.terminated, outcome.truncated = {terminated}, {truncated}")
        body.line("state.live = ~(failed | outcome.terminated | outcome.truncated)")
        skip = ["    if ~any_lane(live):", "        outcome.reward = np.nan", "        return"] if self._width else []
        heading = [f"@lowered_directly({self._width or ''})", "def step(state, actions, outcome):"]
        return [*heading, "    live = state.live", *skip, *body.lines]


def _rows(name: str, kind: str, count: int) -> str:
    return f"{name}: Annotated[Rows, np.dtype((np.{kind}, ({count}, LANES)))]"


def _fits_float32(node: Node) -> bool:
    return node.kind == F32 or (node.kind == INT and max(-node.low, node.high) <= 2**24)


def _with_parameters(text: str) -> Source:
    """Write the numbers out, except those that have differed between kernels that are otherwise the same.

    Those are read from the setup, so that a curriculum which changes them needs no more compiling. So are
    those marked with a plus, which differ from run to run.
    """
    pieces = text.split(NUMBER)
    numbers = pieces[1::2]
    shape = "".join(piece if index % 2 == 0 else str(_number(piece).__class__) for index, piece in enumerate(pieces))
    first, varying = _numbers_seen.setdefault(hash(shape), (numbers, set()))
    varying.update(
        index for index, (old, new) in enumerate(zip(first, numbers, strict=True)) if old != new or "+" in new[:1]
    )
    parameters = {f"parameter_{count}": _number(numbers[index]) for count, index in enumerate(sorted(varying))}
    for name, index in zip(parameters, sorted(varying), strict=True):
        pieces[2 * index + 1] = f"state.{name}"
    kinds = {name: type(value).__name__ for name, value in parameters.items()}
    text = "".join(pieces).replace("<parameters>", ", ".join(f'("{name}", {kind})' for name, kind in kinds.items()))
    text = text.replace("<fields>\n", "".join(f"    {name}: {kind}\n" for name, kind in kinds.items()))
    return Source(text.replace("<copies>", "".join(f"\n    state.{name} = setup.{name}" for name in kinds)), parameters)


def _number(text: str) -> float:
    return int(text) if text.lstrip("-").isdigit() else float(text.removeprefix("+"))
