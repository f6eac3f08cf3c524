"""Times everything that users call, and prints the table of docs/speed.md. Run it on an idle machine.

Each ratio's two sides are timed in turn, best of several. Y is the rate of stepping
`gym.make("CartPole-v1")`.
"""

import argparse
from collections.abc import Callable, Iterator

from measuring import Row
from speed_at_scale import builds, cores, growth, memory, start_up
from speed_of_kernels import algorithms, envs, pole, race
from speed_on_other_envs import baselines, networks, plain, problem, translated

SECTIONS: dict[str, Callable[[str | None], Iterator[Row]]] = {
    each.__name__: each
    for each in (
        *(race, pole, algorithms, envs, translated, plain, networks, problem),
        *(baselines, cores, start_up, builds, memory, growth),
    )
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=SECTIONS)
    parser.add_argument("--peers", metavar="PYTHON", help="a Python that has peers.txt installed")
    options = parser.parse_args()
    print("| What | Measured | Target |\n|---|---|---|")
    for section in options.only:
        for row in SECTIONS[section](options.peers):
            print("|", " | ".join(row), "|", flush=True)
