"""Failures that are for the user to fix, and so are shown without a traceback."""


class MemobsError(Exception):
    """Bad input or set-up. The message names the cause, the place and the remedy."""


class StoreError(MemobsError):
    """The database cannot be used now. The same work may succeed later."""


class StoreBusyError(StoreError):
    """Another process is writing to the database."""


class StoreQueueError(StoreBusyError):
    """Another memobs process holds the lock that they take in turns."""


class StoreInterruptedError(StoreBusyError):
    """A transaction was cut short, by a time limit or a fork. A smaller one may get through."""


class BacklogFullError(StoreBusyError):
    """As many events are waiting as the settings allow."""


class EventStoreError(StoreError):
    """ClickHouse cannot be used now. Whatever needs no single event can go on."""
