"""Comparisons: what to run, running it, keeping the results, and what they show."""
