"""A smoke test on MuJoCo, which the extra of that name installs."""

from toy_envs import fingerprint, play, train

import neuroevo


def test_auto_learns_on_mujoco_and_resumes_exactly(tmp_path):
    agent = neuroevo.Auto("InvertedPendulum-v5", seed=0, max_episode_steps=60, compile=False).learn(8000)
    assert neuroevo.evaluate(agent, episodes=1)[0] == play(agent, agent.task.env, 0) == 60  # Doing nothing scores 23.
    agent.save(tmp_path / "agent.npz")
    assert fingerprint(train(neuroevo.load(tmp_path / "agent.npz"), 1)) == fingerprint(train(agent, 1))
