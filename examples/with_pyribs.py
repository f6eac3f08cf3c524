"""An archive of driving styles on the race, filled by pyribs. Needs `pip install "ribs[visualize]"`."""

import matplotlib.pyplot as plt
from ribs.archives import GridArchive
from ribs.emitters import EvolutionStrategyEmitter
from ribs.schedulers import Scheduler
from ribs.visualize import grid_archive_heatmap

import neuroevo

SPEED, DISTANCE = 1, 7  # Their places in the observation: forward speed, and the distance to the other car.

problem = neuroevo.Problem("SimpleRace-standard-v0", env_args={"opponent": "sensible"}, hidden=4, episodes=32, seed=0)
archive = GridArchive(solution_dim=problem.size, dims=(30, 20), ranges=[(-10, 12), (0.1, 0.7)], seed=0)
emitters = [
    EvolutionStrategyEmitter(archive, x0=problem.initial, sigma0=0.5, batch_size=16, seed=seed) for seed in range(4)
]
scheduler = Scheduler(archive, emitters)
for _ in range(100):
    played = problem.play(scheduler.ask())
    scheduler.tell(played.returns.mean(axis=1), played.mean_observations.mean(axis=1)[:, [SPEED, DISTANCE]])

grid_archive_heatmap(archive, vmin=0)
plt.gca().set(xlabel="Mean forward speed", ylabel="Mean distance to the other car", title="Waypoints taken")
plt.savefig("driving_styles.png")

# The archive keeps the luckiest scores, so score its best driver again.
best = problem.agent(archive.best_elite["solution"])
print(f"pyribs: {len(archive)} styles, of which the best scores {neuroevo.evaluate(best, episodes=300).mean():.1f}")
