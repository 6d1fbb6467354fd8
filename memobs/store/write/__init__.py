"""Storing a batch of records: its rows, its entries and its rollups, in one transaction."""
