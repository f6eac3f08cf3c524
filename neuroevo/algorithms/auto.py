"""The search that needs no settings: one start after another, from linear policies to larger networks.

Each start is a run of CMA-ES or ES. This file decides what they cannot: how many episodes a candidate
plays, when a start is stuck, and which network to keep. It goes by returns and steps, never by a clock.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from neuroevo.algorithms import cmaes, es
from neuroevo.algorithms.auto_round import Round
from neuroevo.algorithms.integrity import check_numbers, check_weights, require
from neuroevo.algorithms.search import Algorithm, Champion, Search, wiring
from neuroevo.errors import UsageError
from neuroevo.networks.layout import Network, Population
from neuroevo.networks.scaling import Scaling
from neuroevo.settings import Count

LADDER = (
    cmaes.CMAES(hidden=0, population=16, sigma=0.5),
    cmaes.CMAES(hidden=0, population=16, sigma=1.5),
    cmaes.CMAES(hidden=8, population=32, sigma=6.0),
    es.ES(hidden=(16, 16), pairs=32, sigma=0.2, learning_rate=0.05, weight_decay=0.005),
)
"""The starts, in order. Each new lap of them doubles the candidates, and the episodes of each.

CMA-ES's sigma is here the length of a whole perturbation, so that more weights each move less.
"""

LONG_HAUL = es.ES(hidden=8, pairs=512, sigma=0.4, learning_rate=0.16, weight_decay=0.025)
"""Ends each lap but the first. The quick gains have been had by then, and it looks for those that noise hides."""

_LONG_PATIENCE = 8  # Times the usual.
_MOST_DOUBLINGS = 3
_MOST_CORRELATED_WEIGHTS = 500  # Beyond, a full covariance costs more than it learns.
_AGREEMENT = 0.3  # Of two evaluations' rankings. Less calls for more episodes, and more for fewer.
_MOST_EPISODES = 32  # Times a start's first number. If more are needed, its candidates have become alike.
_SHARE_OF_BONUS = 0.99  # Where staying alive is the whole task, some of it must still pay.
_LEAST_GAIN, _LEAST_LONG_GAIN = 0.02, 0.002
_LONGEST_MATCH = 4096


@dataclass(frozen=True, eq=False)
class Start:
    """Attributes:
    by_cmaes, by_es: Its method's state. The other is None.
    scores: Of its candidates, in each round so far.
    episodes: For each candidate, before rounding.
    alive_bonus: What is taken off each step's reward.
    """

    number: int
    by_cmaes: cmaes.State | None
    by_es: es.State | None
    scores: NDArray[np.float64]
    episodes: float
    generation: int = 0
    alive_bonus: float = 0.0


@dataclass(frozen=True, eq=False)
class State:
    """Attributes:
    challenger: The last round's.
    scaling, champions_start: The inputs' scaling under which the champion was found, and the start that found it.
    played: The episodes of all candidates so far.
    """

    start: Start
    champion: Champion
    challenger: Champion
    scaling: Scaling | None = None
    champions_start: int = 0
    played: int = 0


@dataclass(frozen=True, kw_only=True)
class Auto(Algorithm):
    """Its generation is a round: a few generations of the present start, and then a match for the title.

    Attributes:
        recurrent: Give the network memory.
        round_generations: The most generations in a round. A start's first rounds are shorter.
        patience: The fewest rounds without progress after which a start is given up.
    """

    training_defaults: ClassVar = {"episodes": 1}
    measures: ClassVar = ("episodes",)

    recurrent: bool = False
    round_generations: Count = 6
    patience: Count = 4

    def start(self, search: Search) -> State:
        first = self._begin(0, search)
        nobody = _inner(first).champion
        return State(first, nobody, nobody)

    def advance(self, state: State, search: Search) -> State:
        start = state.start
        is_drowned = start.episodes > _MOST_EPISODES * _fewest_episodes(start.number, search)
        is_long, leads = _method_of(start.number) is LONG_HAUL, start.number == state.champions_start
        patience, gain = (_LONG_PATIENCE * self.patience, _LEAST_LONG_GAIN) if is_long else (self.patience, _LEAST_GAIN)
        if is_drowned or is_stuck(start.scores, patience, leads, gain):
            start = self._begin(start.number + 1, search)
        start, this_round = self._after_round(start, search)
        state = replace(state, start=start, challenger=Champion(this_round.challenger()))
        return _after_match(replace(state, played=state.played + this_round.played), this_round.played, search)

    def _method(self, number: int, search: Search) -> Algorithm:
        method, growth = replace(_method_of(number), recurrent=self.recurrent), _growth(number)
        if number == 0 and search.init:
            method = replace(method, hidden=search.init.layout.hidden)
        candidates = growth * (2 * method.pairs if isinstance(method, es.ES) else method.population or 0)
        try:
            weights = _seen_by(number, search).layout(method.hidden, wiring(self.recurrent), copies=candidates).size
        except UsageError:
            if number == 0:
                raise
            return self._method(0, _seen_by(number, search))  # The env has too many inputs for anything larger.
        if isinstance(method, es.ES):
            return replace(method, pairs=candidates // 2)
        sigma, separable = method.sigma / math.sqrt(weights), weights > _MOST_CORRELATED_WEIGHTS
        return replace(method, population=candidates, sigma=sigma, separable=separable, patience=10**6)

    def _begin(self, number: int, search: Search) -> Start:
        inner = self._method(number, search).start(_seen_by(number, search))
        return Start(number, **_slots(inner), scores=np.empty(0), episodes=_fewest_episodes(number, search))

    def _after_round(self, start: Start, search: Search) -> tuple[Start, Round]:
        method, inner, rounds = self._method(start.number, search), _inner(start), len(start.scores)
        episodes = 1 if search.deterministic else round(start.episodes)
        # With one episode, measuring the noise costs a second one.
        measures = not search.deterministic and (episodes > 1 or rounds % 2 == 1)
        this_round = Round(search, start.generation, episodes, start.alive_bonus, measures)
        this_round.init = _seen_by(start.number, search).init
        for _ in range(self._length(rounds)):
            inner = method.advance(inner, this_round)
            this_round.generation += 1

        scores = np.append(start.scores, np.mean(this_round.scores))
        start = replace(start, **_slots(inner), scores=scores, generation=this_round.generation)
        if this_round.agreement is not None:
            wanted = start.episodes * 2 ** (_AGREEMENT - this_round.agreement)
            start = replace(start, episodes=max(wanted, _fewest_episodes(start.number, search)))
        if rounds == 0 and start.number // len(LADDER) % 2 == 0:  # Shaping can mislead, so odd laps go without.
            start = replace(start, alive_bonus=_SHARE_OF_BONUS * pay_for_idling(inner.champion.network, search))
        return start, this_round

    def _length(self, rounds: int) -> int:
        """Of a start's next round. The inputs' scaling is fixed within one, and changes most at first."""
        return min(rounds + 1, self.round_generations)

    def nominee(self, state: State) -> Champion:
        return state.challenger

    def champion_scaling(self, state: State) -> Scaling | None:
        return state.scaling

    def retuned(self, state: State, setting: str, search: Search) -> State | None:
        start = replace(state.start, episodes=_fewest_episodes(state.start.number, search))
        return replace(state, start=start) if setting == "episodes" else None

    def check(self, state: State, search: Search) -> None:
        check_numbers(state)
        start, method = state.start, self._method(state.start.number, search)
        inner, other = (start.by_es, start.by_cmaes) if isinstance(method, es.ES) else (start.by_cmaes, start.by_es)
        require(inner is not None and other is None, "state.start is not of the method that its number calls for")
        method.check(inner, _seen_by(start.number, search))
        check_weights("state.start.scores", start.scores, (start.scores.size,), np.float64)
        require(start.generation == sum(map(self._length, range(len(start.scores)))), "state.start lacks a round")
        require(1 <= start.episodes <= 10**8 and 0 <= start.alive_bonus <= 1e100, "state.start has impossible numbers")
        for champion, number in ((state.champion, state.champions_start), (state.challenger, start.number)):
            layout = self._first_network(number, search).layout
            require(champion.network.layout == layout, "a champion does not fit the settings and spaces")
            check_weights("a champion", champion.network.weights, (layout.size,))
        for array in (state.scaling.shift, state.scaling.scale) if state.scaling else ():
            check_weights("state.scaling", array, (search.inputs,))

    def _first_network(self, number: int, search: Search) -> Network:
        apart = _seen_by(number, search)
        apart.rng = np.random.default_rng(0)  # The run's own must not move on.
        return _inner(self._begin(number, apart)).champion.network


def is_stuck(scores: NDArray[np.float64], patience: int, leads: bool, least_gain: float = _LEAST_GAIN) -> bool:
    """Whether the last third of a start's rounds added next to nothing. The champion's start gets the last half."""
    if len(scores) < 2 * patience:
        return False
    recent = max(patience, len(scores) // (2 if leads else 3))
    record = scores[:-recent].max()
    return bool(scores[-recent:].max() - record <= least_gain * (record - scores[0]))


def pay_for_idling(like: Network, search: Search) -> float:
    """The reward for a step of a network whose weights are all zero, if that is positive."""
    played = search.play(Population(like.layout, np.zeros_like(like.weights)[None]), 2)
    return max(0.0, float(played.returns.sum() / played.lengths.sum()))


def _after_match(state: State, round_episodes: int, search: Search) -> State:
    """The challenger takes the title if it stays ahead while the number of fresh episodes doubles."""
    policies = [(state.champion.network, state.scaling or search.scaling), (state.challenger.network, search.scaling)]
    episodes = 1 if search.deterministic else 2 ** int(math.log2(max(2, round_episodes / 48)))
    # A champion that loses to another start is gone for good, so that match is longer.
    is_rival = state.start.number != state.champions_start
    enough = max(round_episodes / 16, is_rival * max(16, min(state.played / 100, _LONGEST_MATCH)))
    fitness = search.match(policies, episodes)
    while fitness[1] > fitness[0] and episodes < enough and not search.deterministic:
        fitness, episodes = (fitness + search.match(policies, episodes)) / 2, 2 * episodes
    winner = int(fitness[1] > fitness[0])
    network, scaling = policies[winner]
    number = state.start.number if winner else state.champions_start
    return replace(state, champion=Champion(network, float(fitness[winner])), scaling=scaling, champions_start=number)


def _seen_by(number: int, search: Search) -> Search:
    """The search as a start sees it when it begins. Only the first goes on from `init`."""
    view = Round(search, 0, 1, 0.0, measures=False)
    view.init = search.init if number == 0 else None
    return view


def _method_of(number: int) -> Any:
    lap, rung = divmod(number, len(LADDER))
    return LONG_HAUL if lap and rung == len(LADDER) - 1 else LADDER[rung]


def _growth(number: int) -> int:
    return 1 if _method_of(number) is LONG_HAUL else 1 << min(number // len(LADDER), _MOST_DOUBLINGS)


def _fewest_episodes(number: int, search: Search) -> float:
    return float(max(search.episodes, _growth(number)))


def _inner(start: Start) -> Any:
    return start.by_cmaes or start.by_es


def _slots(inner: Any) -> dict[str, Any]:
    return {"by_cmaes": None, "by_es": None} | {"by_es" if isinstance(inner, es.State) else "by_cmaes": inner}
