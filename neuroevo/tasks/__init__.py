"""What an agent is trained on: making, copying, fingerprinting, seeding and closing envs."""
