"""What a gateway's reply, or the lack of one, says about a result that we sent."""

from typing import NamedTuple

from sekisho.core.errors import Invalid
from sekisho.core.messages import Reply
from sekisho.core.outbound import HttpError, NotSent
from sekisho.feed.protocol import Protocol, Receipt, Submit, pick
from sekisho.feed.states import State


class Verdict(NamedTuple):
    state: State
    reason: str = ""
    healthy: bool = False  # the gateway is working, whatever it made of this result


DELIVERED = Verdict(State.SUBMITTED, healthy=True)


def of_error(error: HttpError) -> Verdict:
    return Verdict(
        State.SUBMIT_FAILED if isinstance(error, NotSent) else State.IN_DOUBT, str(error)
    )


def of_reply(protocol: Protocol, reply: Reply, task_ids: list[str]) -> list[Verdict]:
    """One for each task that the request carried."""
    if not reply.ok:
        return [_of_status(reply.status)] * len(task_ids)
    document = document_of(reply)
    whole = _of_ack(protocol.submit, document)
    if not protocol.batch:
        return [whole]
    if not isinstance(acks := pick(protocol.batch.acks, document), list):
        # A refusal can cover a whole batch. An acceptance must name each task.
        return [_UNCLEAR if whole == DELIVERED else whole] * len(task_ids)
    by_id: dict[str, set[Verdict]] = {}
    for ack in acks:
        task_id = str(pick(protocol.batch.ack_id, ack))
        by_id.setdefault(task_id, set()).add(_of_ack(protocol.submit, ack))
    return [by_id[each].pop() if len(by_id.get(each, ())) == 1 else _UNCLEAR for each in task_ids]


def of_receipt(receipt: Receipt, reply: Reply) -> bool | None:
    """Whether the gateway has the result. None unless it says so clearly, one way or the other."""
    if reply.status in receipt.missing_statuses:
        return False
    document = document_of(reply) if reply.ok else None
    delivered, missing = (_says(each, document) for each in (receipt.delivered, receipt.missing))
    return delivered if delivered != missing else None


def document_of(reply: Reply) -> object:
    try:
        return reply.json()
    except Invalid:
        return None


_UNCLEAR = Verdict(State.IN_DOUBT, "the gateway's reply held no clear acknowledgement")


def _of_status(status: int) -> Verdict:
    reason = f"the gateway answered {status}"
    if status in (429, 503):
        return Verdict(State.SUBMIT_FAILED, reason)
    if 400 <= status < 500:
        return Verdict(State.REJECTED, reason, healthy=status not in (401, 403, 405))
    return Verdict(State.IN_DOUBT, reason)


def _of_ack(submit: Submit, ack: object) -> Verdict:
    meanings = [
        (submit.accepted, DELIVERED),
        (submit.rejected, Verdict(State.REJECTED, "the gateway refused the result", healthy=True)),
        (submit.busy, Verdict(State.SUBMIT_FAILED, "the gateway was busy")),
    ]
    matched = [verdict for expression, verdict in meanings if _says(expression, ack)]
    return matched[0] if len(matched) == 1 else _UNCLEAR


def _says(expression: str, document: object) -> bool:
    """A missing body says nothing, even to an expression such as `error == null`."""
    return document is not None and pick(expression, document) is True
