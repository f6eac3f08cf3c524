"""Playing episodes: the envs, the evaluators that play them, and scoring a finished policy."""
