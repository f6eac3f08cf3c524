"""Playing episodes: the evaluators, and scoring a finished policy."""
