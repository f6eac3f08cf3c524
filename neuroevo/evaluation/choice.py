"""Which evaluator plays a task. All give the same episodes, so the choice is one of speed."""

from neuroevo.errors import UsageError
from neuroevo.evaluation.compiled import KernelEvaluator
from neuroevo.evaluation.episodes import Evaluator
from neuroevo.evaluation.function import FunctionEvaluator
from neuroevo.evaluation.parallel import ParallelEvaluator
from neuroevo.evaluation.plain import PlainEvaluator
from neuroevo.evaluation.translated import TranslatedEvaluator
from neuroevo.evaluation.vector import VectorEvaluator
from neuroevo.networks.interface import Interface
from neuroevo.tasks.statistics import keeps_statistics
from neuroevo.tasks.task import EnvTask, Task
from neuroevo.tasks.vector_task import VectorTask
from neuroevo.tasks.wrappers import kernel_env
from neuroevo.workers import available_cores, can_start_workers


def evaluator_for(task: Task, interface: Interface, threads: int | None, compile: bool | None = None) -> Evaluator:
    """For training. `compile` demands a kernel, or forbids one; by default one is used where possible."""
    if not isinstance(task, EnvTask):
        if compile:
            raise cannot_compile(task, "only envs are compiled")
        return FunctionEvaluator(task, interface)
    if isinstance(task, VectorTask):
        if compile:
            raise cannot_compile(task, "it is a vector env")
        return VectorEvaluator(task, interface)
    if compile is False:
        return _in_python(task, interface, threads)
    if (evaluator := _by_own_kernel(task, interface, threads)) is not None:
        return evaluator

    from gym_compiled.translate import Untranslatable

    try:
        return TranslatedEvaluator(task, interface, threads or available_cores())
    except Untranslatable as obstacle:
        if compile:
            raise cannot_compile(task, obstacle) from None
        evaluator = _in_python(task, interface, threads)
        evaluator.obstacle = str(obstacle)
        return evaluator


def exact_evaluator_for(task: Task, interface: Interface, threads: int | None) -> Evaluator:
    """For scores: one that gives the very bits that stepping the env would."""
    return _by_own_kernel(task, interface, threads) or evaluator_for(task, interface, threads, compile=False)


def cannot_compile(task: Task, obstacle: object) -> UsageError:
    return UsageError(f"compile=True, but {task.name} cannot be compiled: {obstacle}")


def _by_own_kernel(task: Task, interface: Interface, threads: int | None) -> Evaluator | None:
    is_plain = interface.origin is None and not interface.masked
    if isinstance(task, EnvTask) and is_plain and (inner := kernel_env(task.env)) is not None:
        return KernelEvaluator(task, inner, interface, threads or available_cores())
    return None


def _in_python(task: EnvTask, interface: Interface, threads: int | None) -> Evaluator:
    """Kernels use all cores by default. Other envs need a process for each, and so only if asked."""
    if threads and threads > 1 and task.has_maker and can_start_workers() and not keeps_statistics(task):
        return ParallelEvaluator(task, interface, threads)
    return PlainEvaluator(task, interface)
