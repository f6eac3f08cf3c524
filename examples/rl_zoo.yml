# Our PPO preset for the race, as RL Zoo takes it. See docs/race.md.
SimpleRace-extended-v0:
  policy: MlpPolicy
  n_timesteps: 4000000
  n_envs: 128
  n_steps: 128
  batch_size: 2048
  n_epochs: 5
  learning_rate: lin_3e-3
  ent_coef: 0.01
  normalize: true
  policy_kwargs: dict(activation_fn=nn.ReLU)
