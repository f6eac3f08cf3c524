"""Which evaluator plays a task. All give the same episodes, so the choice is one of speed."""

from gym_compiled import KernelEnv
from neuroevo.errors import UsageError
from neuroevo.evaluation.cluster import Cluster
from neuroevo.evaluation.compiled import KernelEvaluator
from neuroevo.evaluation.episodes import Evaluator
from neuroevo.evaluation.function import FunctionEvaluator
from neuroevo.evaluation.on_demand import AdvisingEvaluator, OnDemandEvaluator, is_safe_to_copy
from neuroevo.evaluation.parallel import ParallelEvaluator
from neuroevo.evaluation.plain import PlainEvaluator
from neuroevo.evaluation.processes import Processes
from neuroevo.evaluation.translated import TranslatedEvaluator
from neuroevo.evaluation.vector import VectorEvaluator
from neuroevo.networks.interface import Interface
from neuroevo.tasks.statistics import keeps_statistics
from neuroevo.tasks.task import EnvTask, Task
from neuroevo.tasks.vector_task import VectorTask
from neuroevo.tasks.wrappers import kernel_env
from neuroevo.workers import available_cores, can_start_workers, is_a_worker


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


def own_kernel(task: EnvTask, interface: Interface) -> KernelEnv | None:
    """The env under the task's wrappers, if networks can be played straight on its kernel."""
    return kernel_env(task.env) if interface.origin is None and not interface.masked else None


def _by_own_kernel(task: Task, interface: Interface, threads: int | None) -> Evaluator | None:
    if isinstance(task, EnvTask) and (inner := own_kernel(task, interface)) is not None:
        return KernelEvaluator(task, inner, interface, threads or available_cores())
    return None


def _in_python(task: EnvTask, interface: Interface, threads: int | None) -> Evaluator:
    """Kernels use all cores by default. Other envs need a copy for each, so only those known to allow it do."""
    if threads == 1 or not can_start_workers() or (threads is None and is_a_worker()):
        return PlainEvaluator(task, interface)
    if is_safe_to_copy(task):
        return OnDemandEvaluator(task, interface, threads)
    if threads is None:
        return AdvisingEvaluator(task, interface)
    if task.has_maker and not keeps_statistics(task):
        return ParallelEvaluator(task, interface, Processes(threads, task.blueprint().code()))
    return PlainEvaluator(task, interface)


def cluster_evaluator_for(
    cluster: Cluster, task: Task, interface: Interface, threads: int | None, compile: bool | None = None
) -> Evaluator:
    """`evaluator_for`, with a cluster's workers. A compiled env stays here: in Python it would give other bits."""
    if isinstance(task, VectorTask):
        raise UsageError(f"a cluster needs a single env, and {task.name} is a vector env")
    if not (isinstance(task, EnvTask) and task.has_maker):
        raise UsageError(f"a cluster needs copies of {task.name}: give an env's id, or a function that makes an env")
    here = evaluator_for(task, interface, threads, compile)
    if here.compiled:
        cluster.warn_once(
            f"{task.name} is compiled, and so runs on this machine and not on the cluster. "
            "With compile=False (--no-compile) the cluster would step it in Python."
        )
        return here
    if keeps_statistics(task):
        raise UsageError(f"{task.name} has a wrapper that learns as it is played, so it cannot go to a cluster")
    cluster.client()  # A wrong address fails before anything is written.
    evaluator = ParallelEvaluator(task, interface, cluster)
    evaluator.obstacle = here.obstacle
    return evaluator
