"""Agents: an algorithm joined to an evaluator, with budgets, logging, saving and loading."""
