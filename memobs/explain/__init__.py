"""Explaining one turn's answer and one entry's history, for both the terminal and the web pages."""
