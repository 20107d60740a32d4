"""Draws an answer card. It is a function of its own so that no other carries the fonts."""

from sekisho.core.entry import Handler, entry_point
from sekisho.core.runtime import Runtime
from sekisho.feed.card.drawing import CardDrawer


def connect(runtime: Runtime) -> Handler:
    return CardDrawer(runtime).handle


handler = entry_point(connect)
