"""The work that is done under faults."""

import random

from tests.simulation.checker import violations
from tests.simulation.faults import Fault
from tests.simulation.outsiders import PROTOCOLS
from tests.simulation.run import CONSUMERS, JOBS, Run


def short_story(run):
    """One of each: an answer, a failure, and free, billable, repeated and unchargeable crawls."""
    run.offer("answered")
    run.offer("blank")
    for key in (0, 1):
        for path in ("/first", "/missing", "/second", "/third"):
            for _ in range(2):
                if run.crawl(key, path, request_id=path if key else "").status < 500:
                    break
    run.crawl(1, "/third", request_id="/third")
    run.round()
    run.round(2 * 3600)


def feed_story(run):
    """Two results at once, so that a batch has more than one."""
    run.offer("answered")
    run.offer("blank")
    run.round()


def with_one_fault(deployment, tables, step, fault, story=short_story, protocol="plain"):
    run = Run(deployment, tables, lambda at, *_: fault if at == step else None, protocol=protocol)
    story(run)
    steps = list(run.faults.steps)
    run.calm_down()
    return steps, violations(run)


def random_history(deployment, tables, seed, size):
    """`size` tasks and as many crawls, between random turns of every function."""
    dice = random.Random(seed)
    rate = dice.choice([0.01, 0.03, 0.08])
    weights = [0.1 if fault in (Fault.OVERLAP, Fault.STALL) else 1 for fault in Fault]

    def choose(_step, _call, changes):
        if dice.random() >= rate:
            return None
        return dice.choices(list(Fault), weights)[0] if changes else dice.choice(_WHILE_READING)

    run = Run(deployment, tables, choose, seed, list(PROTOCOLS)[seed % len(PROTOCOLS)])
    for number in range(size):
        kind = dice.choices(["task", "blank", "unknown"], [8, 1, 1])[0]
        run.offer(f"{kind}-{number}", model="other" if kind == "unknown" else "chat")
        page = dice.randrange(size)
        path = f"/missing/{page}" if page % 7 == 0 else f"/{page}"
        run.crawl(dice.randrange(2), path, request_id=dice.choice(["", f"request-{page}"]))
        for _ in range(dice.randrange(4)):
            run.turn(dice.choice(JOBS + CONSUMERS * 2))
        run.clock.sleep(dice.choice([0, 0, 0.3, 1, 5, 40]))
    run.calm_down()
    return run, violations(run)


_WHILE_READING = (Fault.CRASH_BEFORE, Fault.REFUSED, Fault.STALE, Fault.STALE)
