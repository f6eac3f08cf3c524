"""The two papers: their experiment files, and the figures and verdicts that follow from the runs."""
