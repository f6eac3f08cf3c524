"""Policies that were trained elsewhere, or not at all, scored on an experiment's episodes as lines to compare with."""

import contextlib
from pathlib import Path
from typing import Any

from neuroevo.catalogue import load
from neuroevo.errors import UsageError, import_extra, summary_of, unknown
from neuroevo.experiments.experiment import SB3_FILES, EnvEntry, Experiment, ReferenceEntry, is_on
from neuroevo.experiments.job import returns_of
from neuroevo.experiments.plan import Job
from neuroevo.experiments.records import Reference
from neuroevo.tasks.generators import turns
from neuroevo.tasks.task import EnvTask


def score_references(experiment: Experiment, jobs: list[Job]) -> list[Reference]:
    references, job_on = [], {job.definition.env: job for job in jobs}
    for env in experiment.env:
        for entry in experiment.reference:
            if is_on(entry, env) and env.label in job_on:
                try:
                    references.append(_scored(entry, env, job_on[env.label]))
                except Exception as error:  # A policy for other spaces fails in its library's own way.
                    raise UsageError(f"the reference {entry.label} on {env.label}: {summary_of(error)}") from error
    return references


def _scored(entry: ReferenceEntry, env: EnvEntry, job: Job) -> Reference:
    with contextlib.ExitStack() as stack, turns.take():  # Loading an SB3 model reseeds the global generators.
        task = stack.enter_context(contextlib.closing(job.task()))
        policy = _named(entry.policy, task) if isinstance(entry.policy, str) else entry.policy
        _check_has_its_normalisation(policy)
        view = entry.scored_on or getattr(policy, "env_id", None)
        view = None if view == task.id else view
        if view is not None:
            task = _other_view(view, env, task, stack)
        return Reference(str(env.label), str(entry.label), returns_of(policy, task, job).tolist(), view)


def _other_view(id: str, env: EnvEntry, task: EnvTask, stack: contextlib.ExitStack) -> EnvTask:
    """The same task under another id, as with other sensors."""
    if not isinstance(env.id, str):
        raise UsageError(f"it is for {id}, which cannot be made to match an env that a function makes")
    other = stack.enter_context(contextlib.closing(EnvTask(id, env.args)))
    if type(other.env.unwrapped) is not type(task.env.unwrapped):
        raise UsageError(f"it is for {id}, which is another task")
    return other


def _named(name: str, task: EnvTask) -> Any:
    if files := SB3_FILES.fullmatch(name):
        return _sb3_model(files["algorithm"], files["model"], files["statistics"], task)
    if name.lower().endswith(".zip"):
        raise UsageError(
            f"name the algorithm of a Stable-Baselines3 file, as in ppo:{name}. "
            "Such a file holds pickles, which can run any code: load only one that you trust"
        )
    built_in = task.declared("built_in_policies", dict)()
    if name in built_in:
        return built_in[name]
    if Path(name).exists() or Path(name).suffix:
        return load(name)
    raise unknown("policy", name, [*built_in, "a saved agent's file or folder", "ALGORITHM:FILE.zip"])


def _sb3_model(algorithm: str, model: str, statistics: str | None, task: EnvTask) -> Any:
    modules = [import_extra(name, "sb3") for name in ("stable_baselines3", "sb3_contrib")]
    from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

    members = {name.lower(): getattr(module, name) for module in modules for name in module.__all__}
    classes = {name: member for name, member in members.items() if hasattr(member, "policy_aliases")}
    if algorithm.lower() not in classes:
        raise unknown("Stable-Baselines3 algorithm", algorithm, classes)
    for file in filter(None, (model, statistics)):
        if not Path(file).is_file():
            raise UsageError(f"there is no file {file}")
    env = VecNormalize.load(statistics, DummyVecEnv([lambda: task.env])) if statistics else None
    return classes[algorithm.lower()].load(model, env, device="cpu")


def _check_has_its_normalisation(policy: Any) -> None:
    """SB3's on-policy models keep an unnormalised observation only if they train inside a `VecNormalize`."""
    was_normalised = hasattr(policy, "rollout_buffer") and getattr(policy, "_last_original_obs", None) is not None
    if was_normalised and policy.get_vec_normalize_env() is None:
        raise UsageError(
            "it was trained inside a VecNormalize, and would get a wrong score without it. "
            "Name that file too, as in ppo:model.zip:vecnormalize.pkl"
        )
