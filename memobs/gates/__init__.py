"""Passing or failing a run against floors and a baseline, for golden sets and tasks alike."""
