"""Which evaluator plays a task. All give the same episodes, so the choice is one of speed."""

from neuroevo.evaluation.compiled import KernelEvaluator
from neuroevo.evaluation.episodes import Evaluator
from neuroevo.evaluation.function import FunctionEvaluator
from neuroevo.evaluation.parallel import ParallelEvaluator
from neuroevo.evaluation.plain import PlainEvaluator
from neuroevo.networks.interface import Interface
from neuroevo.tasks.statistics import keeps_statistics
from neuroevo.tasks.task import EnvTask, Task
from neuroevo.tasks.wrappers import kernel_env
from neuroevo.workers import available_cores, can_start_workers


def evaluator_for(task: Task, interface: Interface, threads: int | None) -> Evaluator:
    """Kernels use all cores by default. Other envs need a process for each, and so only if asked."""
    if not isinstance(task, EnvTask):
        return FunctionEvaluator(task, interface)
    inner = kernel_env(task.env)
    if inner is not None and interface.origin is None:
        return KernelEvaluator(task, inner, interface, threads or available_cores())
    if threads and threads > 1 and task.has_maker and can_start_workers() and not keeps_statistics(task):
        return ParallelEvaluator(task, interface, threads)
    return PlainEvaluator(task, interface)
