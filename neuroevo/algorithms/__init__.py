"""Search algorithms. They know nothing of envs, budgets or files: see `search`."""
