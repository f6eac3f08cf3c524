"""A policy as an ONNX model: `portable.step` is run on symbols, which record what is done to them."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partialmethod
from typing import Any

import numpy as np
from onnx import helper, numpy_helper

from neuroevo.errors import UsageError
from neuroevo.networks import portable
from neuroevo.networks.export_python import spec_of
from neuroevo.networks.policy import Policy

_OPSET = 17
_OPERATORS = {"where": "Where", "minimum": "Min", "maximum": "Max", "round": "Round"}


@dataclass(eq=False)
class _Symbol:
    graph: _Graph
    name: str

    def _with(self, operator: str, other: _Symbol) -> _Symbol:
        return self.graph.node(operator, self, other)

    __add__, __sub__ = partialmethod(_with, "Add"), partialmethod(_with, "Sub")
    __mul__, __truediv__ = partialmethod(_with, "Mul"), partialmethod(_with, "Div")
    __lt__, __eq__ = partialmethod(_with, "Less"), partialmethod(_with, "Equal")  # type: ignore[assignment]

    def __getitem__(self, index: tuple[slice, slice | list[int]]) -> _Symbol:
        graph, (_, columns) = self.graph, index
        if isinstance(columns, list):
            return graph.node("Gather", self, graph.cast(columns, "int64"), axis=1)
        start, stop, _ = columns.indices(2**62)
        return graph.node("Slice", self, *(graph.cast([each], "int64") for each in (start, stop, 1)))

    def reshape(self, shape: tuple[int, ...]) -> _Symbol:
        return self.graph.node("Reshape", self, self.graph.cast(shape, "int64"))


class _Graph(portable.Arrays):
    def __init__(self, numbers: Iterator[int]) -> None:
        self._numbers = numbers  # Shared with inner graphs, whose names must differ from ours.
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._inputs: list[Any] = []
        self._outputs: list[Any] = []

    def _new(self) -> _Symbol:
        return _Symbol(self, f"v{next(self._numbers)}")

    def node(self, operator: str, *inputs: _Symbol, **attributes: Any) -> _Symbol:
        result = self._new()
        self._nodes.append(helper.make_node(operator, [each.name for each in inputs], [result.name], **attributes))
        return result

    def input(self, name: str | None, dtype: str, shape: Any = None) -> _Symbol:
        symbol = _Symbol(self, name) if name else self._new()
        self._inputs.append(helper.make_tensor_value_info(symbol.name, _type(dtype), shape))
        return symbol

    def output(self, symbol: _Symbol, name: str | None, dtype: str, shape: Any = None) -> None:
        name = name or self._new().name
        self._nodes.append(helper.make_node("Identity", [symbol.name], [name]))
        self._outputs.append(helper.make_tensor_value_info(name, _type(dtype), shape))

    def finished(self, name: str) -> Any:
        if len({each.name for each in self._inputs + self._outputs}) < len(self._inputs + self._outputs):
            raise UsageError("two parts of a space would have the same name in ONNX, which joins keys with dots")
        return helper.make_graph(self._nodes, name, self._inputs, self._outputs, self._constants)

    def cast(self, values: Any, dtype: str) -> _Symbol:
        if isinstance(values, _Symbol):
            return self.node("Cast", values, to=_type(dtype))
        constant = self._new()
        self._constants.append(numpy_helper.from_array(np.asarray(values, dtype), constant.name))
        return constant

    def call(self, function: str, *arrays: Any) -> _Symbol:
        return self.node(_OPERATORS[function], *arrays)

    def join(self, parts: list[Any]) -> _Symbol:
        return self.node("Concat", *parts, axis=1)

    def largest(self, rows: Any) -> _Symbol:
        return self.node("ArgMax", rows, axis=1)

    def weighted_sums(self, values: Any, weights: Any, sums: Any) -> _Symbol:
        """A loop over the sources. MatMul adds in an order of its own."""
        body = _Graph(self._numbers)
        total, column, row = (body.input(None, "float32") for _ in range(3))
        body.output(portable.fma(body, column.reshape((-1, 1)), row, total), None, "float32")
        scanned = self.node("Transpose", values, perm=(1, 0)), self.cast(weights.T, "float32")
        return self.node("Scan", sums, *scanned, body=body.finished("add_source"), num_scan_inputs=2)


def _type(dtype: str) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def as_onnx(policy: Policy, description: str, action_masks: bool) -> bytes:
    spec, graph = spec_of(policy), _Graph(itertools.count())

    def port(name: str, leaf: dict[str, Any]) -> tuple[str, str, Any]:
        return ".".join(map(str, (name, *leaf["path"]))), leaf["dtype"], ("batch", *leaf["shape"])

    observed = [graph.input(*port("observation", leaf)) for leaf in spec["observed"]]
    memory = graph.input("state", "float32", ("batch", spec["memory"])) if spec["memory"] else None
    masks = graph.input("action_masks", "bool", ("batch", spec["flags"])) if action_masks else None
    actions, next_memory = portable.step(graph, spec, policy.network.matrices(), observed, memory, masks)
    for action, leaf in zip(actions, spec["acted"], strict=True):
        graph.output(action, *port("action", leaf))
    if spec["memory"]:
        graph.output(next_memory, "next_state", "float32", ("batch", spec["memory"]))
    model = helper.make_model_gen_version(
        graph.finished("policy"),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        producer_name="gym-neuroevo",
        doc_string=description,
    )
    return bytes(model.SerializeToString())
