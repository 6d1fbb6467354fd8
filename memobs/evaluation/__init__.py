"""Measuring a memory system against known answers: golden sets, tasks and audits."""
