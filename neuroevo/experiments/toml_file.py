"""An experiment's TOML file: reading it, finding the files that it names, and writing it."""

import dataclasses
import tomllib
from pathlib import Path
from typing import Any

import tomli_w

from neuroevo import settings
from neuroevo.errors import UsageError
from neuroevo.experiments.experiment import SB3_FILES, Experiment, name_of


def read_experiment_file(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise UsageError(f"{path} is not UTF-8 text, as TOML must be ({error.reason}). Save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}") from None


def with_files_in(folder: Path, experiment: Experiment) -> Experiment:
    """With each relative path taken from that folder, and made absolute, so that a copy of the file still works."""

    def located(policy: Any) -> Any:
        if not isinstance(policy, str):
            return policy
        if files := SB3_FILES.fullmatch(policy):
            algorithm, *paths = filter(None, files.groups())
            return ":".join([algorithm, *(str(folder / path) for path in paths)])
        return str(folder / policy) if Path(policy).suffix or _holds_an_agent(folder / policy) else policy

    folder = folder.absolute()
    return dataclasses.replace(
        experiment,
        reference=[dataclasses.replace(each, policy=located(each.policy)) for each in experiment.reference],
        imported=[dataclasses.replace(each, file=str(folder / each.file)) for each in experiment.imported],
    )


def _holds_an_agent(path: Path) -> bool:
    return path.is_file() or (path / "agent.npz").is_file()


def as_toml(experiment: Experiment) -> str:
    """A file that gives this experiment again."""

    def given(entry: Any) -> dict[str, Any]:
        return {key: value for key, value in settings.as_dict(entry).items() if value not in (None, {}, [], "")}

    values = given(experiment)
    values |= {key: list(map(given, values[key])) for key in ("env", "agent", "reference", "imported") if key in values}
    written = _without_none(values)
    if "reference" in written:  # A policy's class name might be taken for a file's.
        pairs = zip(written["reference"], experiment.reference, strict=True)
        written["reference"] = [table for table, entry in pairs if isinstance(entry.policy, str)]
    warning = "# Some values cannot be written as TOML, so this file does not quite repeat the experiment.\n"
    become_lists = any(repr(env.args) != repr(settings.plain(env.args)) for env in experiment.env)
    return warning * (become_lists or written != settings.plain(values)) + tomli_w.dumps(written)


def _without_none(value: Any) -> Any:
    """TOML has no null, and no form for objects."""
    value = settings.plain(value)
    if isinstance(value, dict):
        return {key: _without_none(each) for key, each in value.items() if each is not None}
    if isinstance(value, list | tuple):
        return [_without_none(each) for each in value]
    if isinstance(value, float) and value.is_integer() and abs(value) >= 1000:
        return int(value)
    return value if isinstance(value, str | int | float) else name_of(value)
