"""The states of a task, and every move between them. `docs/feed.md` draws this table."""

from enum import StrEnum


class State(StrEnum):
    PULLED = "pulled"
    EXECUTING = "executing"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    SUBMITTING = "submitting"
    SUBMIT_FAILED = "submit_failed"
    IN_DOUBT = "in_doubt"
    SUBMITTED = "submitted"
    ACKED = "acked"
    REJECTED = "rejected"
    EXPIRED = "expired"
    DROPPED = "dropped"


# A move to the same state only puts off the next look at the task.
MOVES: dict[State, set[State]] = {
    State.PULLED: {State.PULLED, State.EXECUTING, State.SUCCEEDED, State.FAILED, State.EXPIRED},
    State.EXECUTING: {State.SUCCEEDED, State.FAILED, State.PULLED},
    State.SUCCEEDED: {State.SUBMITTING, State.EXPIRED},
    State.FAILED: {State.SUBMITTING, State.EXPIRED},
    State.SUBMITTING: {
        State.SUBMITTED,
        State.SUBMIT_FAILED,
        State.REJECTED,
        State.IN_DOUBT,
        State.EXPIRED,
    },
    State.SUBMIT_FAILED: {State.SUBMITTING, State.EXPIRED, State.IN_DOUBT},
    State.IN_DOUBT: {State.IN_DOUBT, State.SUBMITTED, State.SUBMIT_FAILED, State.DROPPED},
    State.SUBMITTED: {State.ACKED},
    State.REJECTED: {State.SUBMIT_FAILED},
    State.ACKED: set(),
    State.EXPIRED: {State.SUBMIT_FAILED},
    State.DROPPED: set(),
}

SENDABLE = {State.SUCCEEDED, State.FAILED, State.SUBMIT_FAILED}


class Phase(StrEnum):
    """Unfinished tasks are indexed by phase, so a move within one costs no index write."""

    ASKING = "asking"
    SENDING = "sending"
    DOUBT = "doubt"


PHASES: dict[State, Phase] = {
    **dict.fromkeys([State.PULLED, State.EXECUTING], Phase.ASKING),
    **dict.fromkeys([*SENDABLE, State.SUBMITTING, State.SUBMITTED], Phase.SENDING),
    State.IN_DOUBT: Phase.DOUBT,
}
