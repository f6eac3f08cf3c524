"""Stable-Baselines3's agents behind the evolved agents' interface. Needs the `sb3` extra."""
