"""Entries: the list, one entry's history, and one write."""

from __future__ import annotations

from memobs.explain import lookup
from memobs.explain.life import life_of, text_before
from memobs.server.web.rendering import render
from memobs.server.web.request import PageRequest
from memobs.store import MemoryFilter, MemoryView, audit, memories

_COPIES_SHOWN = 10


def listing(request: PageRequest) -> str:
    view = request.choice("view", MemoryView) or MemoryView.NEWEST
    wanted = MemoryFilter(view, request.name("owner"), request.system, request.text_match("text"))
    page = request.page_of(memories.search(request.db, wanted))
    return render("memories.html", request=request, page=page, view=view, views=list(MemoryView))


def memory(request: PageRequest) -> str:
    """Show one entry's history.

    Links name an entry by its unique number. People name it by its id, and get a list if several share that.
    """
    if (pk := request.number("entry")) is None:
        found = lookup.namesakes(
            request.db, request.required("id"), request.query.get("owner"), request.system
        )
    elif numbered := memories.numbered(request.db, pk):
        found = [numbered]
    else:
        raise lookup.NotFoundError("there is no such memory; it may have been erased")
    if len(found) > 1:
        return render("namesakes.html", memories=found)
    return render("memory.html", life=life_of(request.db, found[0]))


def write(request: PageRequest) -> str:
    db, found = request.db, lookup.write(request.db, request.required("id"), request.number("at"))
    memory = memories.numbered(db, found.entry)
    return render(
        "write.html",
        write=found,
        held=None if found.text_before else text_before(db, found),
        memory=memory,
        copies=memories.copies_of(db, memory.entry, _COPIES_SHOWN) if memory else [],
        mark=audit.mark_of(db, found),
    )
