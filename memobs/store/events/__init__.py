"""Where the rows of traces, decisions and outcomes are kept: in the database's tables, or in ClickHouse.

Every row is first written to the tables, in the transaction that counts it. If the database has a ClickHouse,
`shipping` then moves the row there. Readers look in both, through `stores`.
"""
