"""Public reports of memory failures, and healthy but awkward traffic, as `memobs import` events.

A case is a function of `now` (Unix seconds) that returns a list of events. A fault also takes `fault=False`,
which gives the same users and turns without the fault: its control. Only what an integration could see is
recorded. The text is LoCoMo's and Memora's, read in place, or invented. Figures that a report does not give
are marked "assumed".
"""
