"""States from damaged files are refused, and every state that an algorithm makes is not."""

import dataclasses
import math

import numpy as np
import pytest
from scripted_search import ScriptedSearch

import neuroevo
from neuroevo import Champion, Layout, Network, UsageError
from neuroevo.algorithms.climbers import Hill
from neuroevo.algorithms.integrity import check_state, require
from neuroevo.algorithms.neat import NEAT
from neuroevo.algorithms.neat_genomes import GENE, Genomes

# Small, and quick to grow, shrink and restart.
CLIMBING = {"hidden": 2, "local_steps": 2, "adapt_local_steps": True}
SETTINGS = {
    **dict.fromkeys(("memetic", "constrained", "inverse"), CLIMBING),
    **{name: {"hidden": 2} for name in ("hill", "simultaneous")},
    "population": CLIMBING | {"population": 2},
    "sharedmask": {"hidden": 2, "population": 2, "local_generations": 1},
    "coevolution": {"hidden": 2, "population": 2},
    "nde": {"chromosomes": 4, "species_probability": 0.4, "max_neurons": 5},
    "neat": {"population": 8, "add_node": 0.5, "add_link": 0.9, "max_neurons": 3},
    "esp": {"hidden": 2, "subpopulation": 8, "trials": 1, "stagnation": 1, "max_neurons": 3},
    "cmaes": {"hidden": 1, "patience": 3},
    "es": {"hidden": 2, "pairs": 2},
    "ars": {"pairs": 2},
    "auto": {"round_generations": 1, "patience": 2},
}


def trained(name, generations, bias=True, **settings):
    algorithm = neuroevo.AGENTS[name].algorithm_class(**SETTINGS[name] | settings)
    search = ScriptedSearch(lambda weights: math.sin(weights[0]), outputs=2, bias=bias)
    return algorithm, search.run(algorithm, generations), search


def edits(value):
    """Each way to damage one part of a value, and whether no run could have made the result."""
    if isinstance(value, Layout):
        changes = [("inputs", value.inputs + 1), ("outputs", 0), ("hidden", (10**12,)), ("hidden", (-1,))]
        changes += [("bias", not value.bias), ("slope", math.nan), ("slope", 7.0), ("wiring", "graph")]
        yield from ((dataclasses.replace(value, **{field: new}), True) for field, new in changes)
    elif dataclasses.is_dataclass(value):
        for field in dataclasses.fields(value):
            for new, impossible in edits(getattr(value, field.name)):
                yield dataclasses.replace(value, **{field.name: new}), impossible
    elif isinstance(value, tuple):
        yield from ((new, True) for new in ((), value[1:], value + value[-1:]))
        yield from (((*value[:-1], new), impossible) for new, impossible in edits(value[-1]))
    elif isinstance(value, np.ndarray):
        reshaped = (value[:0], value[..., :-1], value[None], value.ravel()[:1].reshape(()), np.append(value, value))
        yield from ((new, True) for new in (*reshaped, np.zeros(value.shape, "U1"), np.zeros(value.shape, np.int8)))
        for field in value.dtype.names or [...]:
            for number, impossible in edits(value[field].flat[-1].item()):
                new = value.copy()
                new[field].flat[-1] = number
                yield new, impossible
    elif isinstance(value, bool):
        yield not value, False
    elif isinstance(value, int):
        yield from ((-1, True), (0, False), (value + 1, False), (2**31 - 1, False))
    elif isinstance(value, float):
        yield from ((math.inf, True), (math.nan, False), (-math.inf, False), (-1.0, False), (0.0, False), (3e38, False))


@pytest.mark.parametrize("name", SETTINGS)
def test_a_damaged_state_is_refused_or_trains_on(name):
    algorithm, state, search = trained(name, 7)
    refusals = []
    for damaged, impossible in edits(state):
        try:
            check_state(algorithm, damaged, search)
        except UsageError as error:
            refusals.append(str(error))
        else:
            assert not impossible
            assert np.isfinite(search.advance(algorithm, damaged, 2).champion.network.weights).all()
    assert len(refusals) > 20
    assert all(refusal.startswith("the file is damaged: ") for refusal in refusals)


@pytest.mark.parametrize("name", SETTINGS)
@pytest.mark.parametrize("recurrent", [False, True])
def test_every_state_of_a_run_passes_and_the_run_is_left_as_it_was(name, recurrent):
    algorithm, state, search = trained(name, 0, bias=not recurrent, recurrent=recurrent)
    for _ in range(25):
        before = search.rng.bit_generator.state, len(search.calls)
        check_state(algorithm, state, search)
        assert (search.rng.bit_generator.state, len(search.calls)) == before
        state = search.advance(algorithm, state)


# Inputs 0 and 1, the bias 2 and the output 3. Node 7 lies between input 0 and the output.
LINKS = [(0, 0, 3, 1), (1, 1, 3, 1), (2, 2, 3, 1), (3, 0, 7, 0.5), (4, 7, 3, 1)]


@pytest.mark.parametrize(
    ("more", "starts", "problem"),
    [
        ([], [0, 10**6, 10], "starts do not divide"),
        ([], [0, -(2**63), 10], "starts do not divide"),
        ([], [0, 0, 10], "starts do not divide"),
        ([(5, 8, 3, 1)], None, "a node that is not there"),
        ([(5, 0, 1, 1)], None, "whose target is not from 3"),
        ([(5, 0, 8, 0.5), (6, 0, 9, 0.5)], None, "more hidden nodes than max_neurons"),
        ([(5, 3, 7, 0.5)], None, "leads backward"),
        ([(5, 7, 7, 0.5)], None, "leads backward"),
        ([(5, 1, 7, 0.25)], None, "two depths"),
        ([(4, 1, 7, 0.5)], None, "out of order"),
        ([(9, 1, 7, 0.5)], None, "whose innovation is not from 0 to 8"),
    ],
)
def test_neat_refuses_genomes_that_its_operators_would_misread(more, starts, problem):
    algorithm, search = NEAT(population=2, max_neurons=2), ScriptedSearch()

    def state(links, starts):
        genomes = Genomes(np.array([(*link, 1, 1) for link in links], GENE), np.array(starts or [0, 5, len(links)]))
        return dataclasses.replace(algorithm.start(search), genomes=genomes, next_innovation=9)

    check_state(algorithm, state(LINKS + LINKS, None), search)
    with pytest.raises(UsageError, match=problem):
        check_state(algorithm, state(LINKS + LINKS + more, starts), search)


def test_checking_neat_and_nde_calls_no_compiled_code(monkeypatch):
    from numba.core.dispatcher import Dispatcher

    runs = [trained(name, 3) for name in ("neat", "nde")]
    for module in (neuroevo.algorithms.neat, neuroevo.algorithms.neat_genomes, neuroevo.algorithms.nde):
        for name in [name for name, value in vars(module).items() if isinstance(value, Dispatcher)]:
            monkeypatch.setattr(module, name, lambda *_: pytest.fail("compiled code was called"))
    for run in runs:
        check_state(*run)


@dataclasses.dataclass(frozen=True)
class Archive:
    champion: Champion
    others: dict[str, list[Network]]
    scores: np.ndarray
    debt: int = -5


class Archiving(Hill):
    """Its state grows, is not finite, and holds a network that does not fit the env."""

    def start(self, search):
        return Archive(Champion(Network(search.layout(0), np.zeros(3)), -math.inf), {}, np.zeros(0))

    def advance(self, state, search):
        helper = Network(Layout(inputs=9, hidden=(), outputs=1), np.zeros(10))
        return Archive(state.champion, {"helpers": [helper]}, np.append(state.scores, math.nan))


def test_a_users_algorithm_passes_unchanged_and_its_networks_are_still_checked():
    algorithm, search = Archiving(), ScriptedSearch()
    state = search.run(algorithm, 2)
    check_state(algorithm, state, search)
    layout = state.champion.network.layout
    for change, problem in [
        ({"others": {"helpers": [Network(layout, np.zeros(4))]}}, r"state.others\['helpers'\]\[0\].weights do not fit"),
        ({"champion": Champion(Network(layout, np.array([0, math.nan, 0])))}, "not finite"),
        ({"champion": Champion(state.others["helpers"][0])}, r"has \(9, 1\) inputs and outputs"),
    ]:
        with pytest.raises(UsageError, match=problem):
            check_state(algorithm, dataclasses.replace(state, **change), search)


def test_a_users_algorithm_may_add_a_check_or_have_a_setting_of_that_name():
    class Careful(Archiving):
        def check(self, state, search):
            require(state.debt >= 0, "it is in debt")

    search = ScriptedSearch()
    with pytest.raises(UsageError, match="the file is damaged: it is in debt"):
        check_state(Careful(), search.run(Careful()), search)
    check_state(type("Setting", (Archiving,), {"check": True})(), search.run(Archiving()), search)
