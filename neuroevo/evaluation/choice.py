"""Which evaluator plays a task. All give the same numbers, so the choice is one of speed."""

import functools
from typing import TypeAlias

from neuroevo.evaluation.compiled import CompiledEvaluator
from neuroevo.evaluation.envs import EnvSource
from neuroevo.evaluation.episodes import Evaluator
from neuroevo.evaluation.function import FitnessFunction, FunctionEvaluator
from neuroevo.evaluation.plain import ParallelEvaluator, PlainEvaluator
from neuroevo.evaluation.wrappers import kernel_env, time_limit
from neuroevo.networks.interface import Interface

Task: TypeAlias = EnvSource | FitnessFunction


def evaluator_for(task: Task, interface: Interface, threads: int | None) -> Evaluator:
    """Kernels use all cores by default. Other envs need a process for each, and so only if asked."""
    if isinstance(task, FitnessFunction):
        return FunctionEvaluator(task, interface)
    inner = kernel_env(task.env)
    if inner is not None:
        return CompiledEvaluator(inner, task.name, time_limit(task.env), interface, threads or available_cores())
    if threads and threads > 1 and task.factory is not None:
        return ParallelEvaluator(task.factory, task.name, interface, threads)
    return PlainEvaluator(task.env, task.name, interface)


@functools.cache
def available_cores() -> int:
    """Within this process's affinity and its container's quota."""
    import joblib  # Slow to import.

    return int(joblib.cpu_count())
