"""Connections to SQLite and PostgreSQL, behind one interface."""
