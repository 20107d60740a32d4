"""Getting a table from a source that refuses all of it over one bad column."""

import re
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from typing import NamedTuple

from sekisho.insights.sources.exchange import Exchange, Kind

_MOST_PROBES = 20


class Sifted(NamedTuple):
    table: Exchange
    columns: list[str]
    refusals: list[Exchange]


def sift(
    ask: Callable[[list[str]], Exchange],
    probe: Callable[[str], Exchange],
    columns: Sequence[str],
    pool: Executor,
) -> Sifted:
    """The table of the columns that the source accepts, and its refusal of each of the others.

    `probe` asks for one column alone, without whatever in the request refers to another.
    """
    first = sifted = Sifted(ask(list(columns)), list(columns), [])
    cleared: set[str] = set()
    for _ in columns:
        table, kept, refusals = sifted
        if not table.failure or not table.failed_with(Kind.INVALID_REQUEST) or len(kept) == 1:
            break
        # The message only chooses whom to ask first: it may also name a column that is fine.
        named = set(re.findall(r"[\w:]+", table.failure.message))
        untried = [column for column in kept if column not in cleared]
        suspects = [column for column in untried if column in named] or untried[:_MOST_PROBES]
        alone = dict(zip(suspects, pool.map(probe, suspects), strict=True))
        cleared.update(suspects)
        bad = {name: one for name, one in alone.items() if one.failed_with(Kind.INVALID_REQUEST)}
        if bad and (good := [column for column in kept if column not in bad]):
            sifted = Sifted(ask(good), good, [*refusals, *bad.values()])
        elif bad or not suspects:
            return first  # the fault is in the rest of the request, or in the columns' combination
    return sifted
