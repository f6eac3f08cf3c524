"""Double pole balancing. Importing this registers its Gymnasium ids."""

import gymnasium as gym

EPISODE_STEPS = 1000

for _task in ("markov", "nonmarkov", "damping"):
    gym.register(
        f"DoublePole-{_task}-v0",
        entry_point="gym_polebalance.env:DoublePoleEnv",
        vector_entry_point="gym_polebalance.env:make_vector_env",
        max_episode_steps=EPISODE_STEPS,
        kwargs={"task": _task},
    )
