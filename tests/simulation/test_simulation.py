import pytest

from sekisho.core.writes import Put
from sekisho.crawl.reconciling import Reconciler
from sekisho.feed.tasks import Tasks
from sekisho.ledger import storage
from tests.simulation.faults import Fault
from tests.simulation.outsiders import PROTOCOLS
from tests.simulation.scenarios import feed_story, random_history, with_one_fault
from tests.simulation.stores import table_definitions


@pytest.fixture(scope="module")
def stack(deployment):
    return deployment, table_definitions(deployment)


def outcomes(stack, fault, **scenario):
    """The violations when `fault` strikes each write, send and HTTP call in turn."""
    steps, found = with_one_fault(*stack, None, None, **scenario)
    assert found == []
    for step, (call, changes) in enumerate(steps):
        if changes != (fault is Fault.STALE) and (changes or call.endswith("query")):
            yield from (
                f"{fault} at step {step}, {call}: {each}"
                for each in with_one_fault(*stack, step, fault, **scenario)[1]
            )


@pytest.mark.parametrize("fault", Fault)
def test_the_books_balance_wherever_one_fault_strikes(stack, fault):
    assert list(outcomes(stack, fault)) == []


@pytest.mark.parametrize("fault", [Fault.CRASH_BEFORE, Fault.CRASH_AFTER, Fault.REPLY_LOST])
@pytest.mark.parametrize("protocol", [name for name in PROTOCOLS if name != "plain"])
def test_they_also_balance_under_each_other_partner_protocol(stack, protocol, fault):
    assert list(outcomes(stack, fault, story=feed_story, protocol=protocol)) == []


@pytest.mark.parametrize("seed", range(12))
def test_the_books_balance_after_a_random_history(stack, seed):
    run, found = random_history(*stack, seed, size=30)
    assert run.faults.injected
    assert found == []


def without_the_submitting_mark(monkeypatch):
    write = Tasks._write

    def unmarked(self, task, when, state="", token=""):
        if task.state == "submitting":
            return task
        return write(self, task, "#token = :token" if state == "submitting" else when, state, token)

    monkeypatch.setattr(Tasks, "_write", unmarked)


def without_the_fence(monkeypatch):
    write = Tasks._write

    def unfenced(self, task, when, state="", token=""):
        return write(self, task, "" if state == "executing" else when, state, token)

    monkeypatch.setattr(Tasks, "_write", unfenced)


def without_the_duplicate_check(monkeypatch):
    put = storage.put_entry
    monkeypatch.setattr(
        storage, "put_entry", lambda posted: Put(put(posted).key, put(posted).fields)
    )


def without_the_reconcile_pass(monkeypatch):
    monkeypatch.setattr(Reconciler, "run", lambda self, deadline: {})


@pytest.mark.parametrize(
    ("remove", "fault", "caught"),
    [
        (without_the_submitting_mark, Fault.CRASH_AFTER, "delivered 2 times"),
        (without_the_fence, Fault.STALL, "delivered 2 times"),
        (without_the_duplicate_check, Fault.CRASH_AFTER, "which is not what they were told"),
        (without_the_reconcile_pass, Fault.CRASH_BEFORE, "booked as None"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_the_checker_notices_a_missing_safeguard(stack, monkeypatch, remove, fault, caught):
    remove(monkeypatch)
    assert any(caught in each for each in outcomes(stack, fault))
