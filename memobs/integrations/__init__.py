"""Attaching to memory systems: the adapter protocol, and one module per system."""
