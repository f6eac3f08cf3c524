"""`help`, editors and the API reference read signatures, which evaluates any annotation that is not in quotes."""

import inspect

import pytest

import gym_compiled
import gym_polebalance
import gym_simplerace
import neuroevo


@pytest.mark.parametrize("package", [neuroevo, gym_compiled, gym_polebalance, gym_simplerace], ids=lambda p: p.__name__)
def test_public_signatures_can_be_read(package):
    public = [getattr(package, name) for name in dir(package) if not name.startswith("_")]
    members = [member for each in public if inspect.isclass(each) for _, member in inspect.getmembers(each)]
    unreadable = []
    for function in filter(inspect.isfunction, public + members):
        try:
            inspect.signature(function)
        except NameError:
            unreadable.append(function.__qualname__)
    assert not unreadable
