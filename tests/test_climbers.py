"""The climbers against the paper's pseudo-code and its main result."""

import dataclasses
import itertools
from types import SimpleNamespace

import numpy as np
import pytest
from scripted_search import ScriptedSearch
from toy_envs import train

import neuroevo
from neuroevo.algorithms.climbers import Constrained, Hill, Masked, Memetic, mutate_and_prune
from neuroevo.algorithms.memetic_populations import Coevolution, MemeticPopulation, survivors

STANDARD, EXTENDED = "SimpleRace-standard-v0", "SimpleRace-extended-v0"
TICKS = itertools.count()


@pytest.mark.parametrize(
    ("name", "env", "connections", "on"),
    [
        ("hill", STANDARD, 60, 60),
        ("simultaneous", EXTENDED, 114, 114),
        ("memetic", STANDARD, 60, 60),
        ("memetic", EXTENDED, 114, 0),
        ("constrained", STANDARD, 60, 0),
        ("inverse", EXTENDED, 114, 0),
    ],
)
def test_the_race_preset_starts_as_the_paper_does(name, env, connections, on):
    state = neuroevo.AGENTS[name](env, seed=0).state
    assert (len(state.mask), state.mask.sum(), np.abs(state.weights).sum()) == (connections, on, 0)


@pytest.mark.parametrize(
    ("name", "evaluations", "scorings"), [("hill", 1, 2), ("memetic", 50, 102), ("inverse", 50, 102)]
)
def test_a_generation_rescores_the_champion_at_both_levels(name, evaluations, scorings):
    agent = train(neuroevo.AGENTS[name](STANDARD, seed=0), 2)
    assert (agent.num_evaluations, agent.num_timesteps) == (2 * evaluations, 2 * scorings * 30 * 1000)


def changes(name, **settings):
    """How far weights move, and how many bits flip, in a generation where every contender is kept."""
    flat = neuroevo.FitnessFunction(lambda network: 0, inputs=99, outputs=1)
    agent = neuroevo.AGENTS[name](flat, seed=0, hidden=100, connected=0.5, **settings)
    before, after = agent.state, train(agent, 1).state
    return (after.weights - before.weights).std(), (after.mask != before.mask).mean()


def test_each_climber_mutates_what_its_algorithm_says():
    flipped_in_nine = (1 - 0.9**9) / 2
    assert changes("hill") == pytest.approx((0.1, 0), rel=0.1)
    assert changes("simultaneous") == pytest.approx((0.1, 0.05), rel=0.1)
    assert changes("memetic", local_steps=9) == pytest.approx((0.3, 0.05), rel=0.1)
    assert changes("inverse", local_steps=9) == pytest.approx((0.1, flipped_in_nine), rel=0.1)


def test_the_constrained_climbers_cap():
    shares = [Constrained().share_allowed(done) for done in (0, 4, 5, 8, 9, 16, 17, 64, 65)]
    assert shares == pytest.approx([0.05, 0.05, 0.1, 0.1, 0.2, 0.2, 0.4, 0.8, 1.6])
    assert Constrained(first_stage=50).share_allowed(399) == pytest.approx(0.4)

    flat = neuroevo.FitnessFunction(lambda network: 0, inputs=8, outputs=2)
    agent = neuroevo.ConstrainedClimber(flat, seed=0, bias=False, local_steps=1, flip_probability=0.5)
    assert [train(agent, 1).state.mask.sum() for _ in range(10)] == [3] * 5 + [6] * 4 + [12]


def test_on_extended_inputs_the_hill_climber_fails_and_the_memetic_climber_drives():
    def score(name, seed):
        agent = neuroevo.AGENTS[name](EXTENDED, seed=seed).learn(evaluations=3000)
        return neuroevo.evaluate(agent, episodes=300).mean()

    assert score("hill", 2) < 4
    assert any(score("memetic", seed) > 11 for seed in range(2, 12))  # Some runs learn late, or never.


def test_patience_ends_a_local_search_that_sets_no_record():
    flat = neuroevo.FitnessFunction(lambda network: 0, inputs=2, outputs=1)
    assert train(neuroevo.MemeticClimber(flat, seed=0, patience=7), 1).num_evaluations == 8
    rising = neuroevo.FitnessFunction(lambda _: next(TICKS), inputs=2, outputs=1)
    patient = neuroevo.MemeticClimber(rising, seed=0, patience=7)
    assert train(patient, 1).num_evaluations == 50


def test_an_adapted_length_of_local_search_is_inherited_only_by_winning():
    def lengths(function):
        task = neuroevo.FitnessFunction(function, inputs=2, outputs=1)
        agent = neuroevo.MemeticClimber(task, seed=0, local_steps=20, adapt_local_steps=True)
        return set(np.diff([train(agent, 1).num_evaluations for _ in range(30)]))

    assert len(lengths(lambda _: -next(TICKS))) == 2  # One winner, the first.
    assert len(lengths(lambda network: 0)) > 4


@pytest.mark.parametrize("crossover", ["mask_and_weights", "similar_masks"])
def test_the_memetic_populations_crossovers(crossover):
    flat = neuroevo.FitnessFunction(lambda network: 0, inputs=1, outputs=1)
    agent = neuroevo.MemeticPopulation(flat, seed=0, crossover=crossover, crossover_probability=1)
    layout, search = agent.state.members[0].layout, SimpleNamespace(rng=np.random.default_rng(0))
    on = (0, 1, layout.size - 1, layout.size)  # Two pairs of similar masks.
    members = tuple(Masked(layout, np.full(layout.size, i), np.arange(layout.size) < on[i]) for i in range(4))
    for child in (agent.algorithm._conceive(members, search) for _ in range(30)):
        if crossover == "similar_masks":
            assert set(child.weights) in ({0, 1}, {2, 3})
        else:
            [mother] = set(child.weights)
            assert child.mask.sum() in set(on) - {on[mother]}


def test_a_shared_mask_is_shared_and_coevolved_masks_are_not():
    shared = train(neuroevo.SharedMask("Steer-v0", seed=0, local_generations=2), 10).state.members
    assert len({each.mask.tobytes() for each in shared}) == 1 < len({each.weights.tobytes() for each in shared})
    state = train(neuroevo.Coevolution("Steer-v0", seed=0), 10).state
    assert len({each.mask.tobytes() for each in state.masks.members}) > 1
    assert all(np.array_equal(each.mask, state.masks.members[0].mask) for each in state.weights.members)


def test_who_is_scored_on_fresh_episodes():
    def calls(algorithm):
        search = ScriptedSearch()
        search.run(algorithm)
        return search.calls

    assert calls(Hill()) == ["evaluate", "rescore"]
    assert calls(Hill(same_episodes=False)) == ["evaluate", "rescore afresh"]
    # The winner of a local search owes part of its score to luck, so it meets the champion on new episodes.
    assert calls(Memetic(local_steps=1)) == ["evaluate", "rescore", "rescore afresh", "rescore"]


def test_patience_starts_again_at_each_record():
    scores = iter(np.repeat([1, 1, 2, 2, 3, 3, 3, 3, 3], 2))  # For contender and champion alike.
    search = ScriptedSearch(lambda weights: next(scores))
    search.run(Memetic(patience=2))
    assert search.calls.count("evaluate") == 7


def test_an_adapted_local_search_is_at_most_eight_times_its_first_length():
    algorithm, search = Memetic(local_steps=2, adapt_local_steps=True), ScriptedSearch()
    search.advance(algorithm, dataclasses.replace(algorithm.start(search), local_steps=100))
    assert search.calls.count("evaluate") == 16


def test_pruning_favours_no_connection():
    algorithm, search = (
        Constrained(hidden=0, connected=1, flip_probability=0, first_share=0.25),
        ScriptedSearch(inputs=3),
    )
    full = algorithm.start(search)
    kept = np.mean([mutate_and_prune(full, search, algorithm).mask for _ in range(400)], axis=0)
    assert kept == pytest.approx([0.25] * 4, abs=0.07)


def members_with(*weights):
    """Networks of one weight, each with a fitness from some other episodes."""
    layout = ScriptedSearch(inputs=1, bias=False).layout(0)
    return tuple(Masked(layout, np.float32([weight]), np.array([True]), fitness=100) for weight in weights)


def test_the_best_of_old_and_new_survive_on_their_present_scores():
    search = ScriptedSearch(lambda weights: abs(weights[0]))
    kept = survivors(members_with(5, 3, 1), members_with(2, -3, 9), search, are_new=True).members
    assert [(each.weights[0], each.fitness) for each in kept] == [(9, 9), (5, 5), (-3, 3)]


def test_the_better_of_two_becomes_a_parent_and_crosses_as_often_as_asked():
    members, search = members_with(0, 1), ScriptedSearch()
    children = [MemeticPopulation(crossover_probability=0.1)._conceive(members, search) for _ in range(500)]
    assert np.mean([child.weights[0] == 0 for child in children]) == pytest.approx(0.75, abs=0.05)
    assert np.mean([child not in members for child in children]) == pytest.approx(0.1, abs=0.04)


def test_coevolving_masks_are_scored_with_the_best_weights():
    algorithm = Coevolution(hidden=0, population=2, flip_probability=0)
    search = ScriptedSearch(inputs=1, bias=False)
    start = algorithm.start(search)
    weights = dataclasses.replace(start.weights, members=members_with(7, 2))
    search.advance(algorithm, dataclasses.replace(start, weights=weights))
    assert search.evaluated[0].tolist() == [[7], [7]]
