"""How replicas of the agent write to one PostgreSQL without taking turns.

A replica prepares a request and appends it to the table ``inbox``, with no lock (`accepting`). Any replica
then leases some partitions of the inbox, and folds their rows into the entries and the rollups (`folding`).
"""
