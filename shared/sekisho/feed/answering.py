"""One attempt at one task: take its lease, get an answer, and lock it as a voucher."""

import math
from typing import Any

import msgspec

from sekisho.core import jsontext
from sekisho.core.clock import Deadline
from sekisho.core.ids import digest
from sekisho.core.runtime import Runtime
from sekisho.feed.allowlist import Allowlist
from sekisho.feed.card.client import Cards
from sekisho.feed.offers import Order, read_order
from sekisho.feed.partner import LONGEST_ASK_S, Partner
from sekisho.feed.providers.answers import Answer, ErrorCode, Failure
from sekisho.feed.sourcing import Sourcing
from sekisho.feed.states import State
from sekisho.feed.task import KeyOwner, Task, TaskRef, Voucher
from sekisho.feed.tasks import Tasks
from sekisho.feed.texts import Texts, answer_key, offer_key

MAX_ATTEMPTS = 3
_TO_STORE_S = 45  # drawing a card can take 20 of these
LEASE_S = LONGEST_ASK_S + _TO_STORE_S


class Answering:
    def __init__(self, runtime: Runtime) -> None:
        self._clock = runtime.clock
        self._allowlist = Allowlist(runtime)
        self._tasks = Tasks(runtime)
        self._texts = Texts(runtime)
        self._sourcing = Sourcing(runtime)
        self._cards = Cards(runtime)

    def answer(self, ref: TaskRef, last_start: Deadline) -> bool:
        """False if it could not be started by `last_start`, so that its message must come again."""
        task = self._tasks.get(ref)
        if not task or task.state is not State.PULLED:
            return True
        offer = self._texts.get(offer_key(task))
        if offer is None or self._clock.time() >= task.expires_at:
            self._tasks.expire(task)
        elif stored := self._left_by_earlier_attempt(task):
            self._succeed(task, *stored)
        elif task.attempts >= MAX_ATTEMPTS:
            cause = f"its executor stopped {MAX_ATTEMPTS} times"
            self._fail(task, Failure(ErrorCode.PROVIDER_ERROR, cause, cost_micro_usd=None))
        else:
            partner = self._allowlist.get(task.partner)
            order = read_order(partner, jsontext.loads(offer))
            if isinstance(order, Order):
                return self._attempt(task, partner, order, last_start)
            self._fail(task, order)
        return True

    def _attempt(self, task: Task, partner: Partner, order: Order, last_start: Deadline) -> bool:
        routes = self._sourcing.routes_for(order)
        cached = self._sourcing.recall(partner, order)
        # The wait for a turn comes before the lease, so our own limit never times a task out.
        if not (cached or self._sourcing.wait_for_turn(routes[0].platform, last_start)):
            return False
        if last_start.passed:
            return False
        ask_until = min(self._clock.time() + order.model.timeout_s, task.expires_at)
        lease_until = math.ceil(ask_until) + _TO_STORE_S
        leased = self._tasks.move(
            task, State.EXECUTING, attempts=task.attempts + 1, due_at=lease_until
        )
        if not leased:
            return True
        outcome = cached or self._sourcing.ask(routes, order, Deadline(self._clock, ask_until))
        if isinstance(outcome, Failure):
            self._fail(leased, outcome)
            return True
        result = _result(order, outcome, cached=bool(cached))
        card_name = f"{task.ref.code}-{leased.attempts}"
        if partner.card and (url := self._cards.link(card_name, order.question, outcome)):
            result["cardUrl"] = url
        terms = _terms(partner, order, outcome, cached=bool(cached))
        text = jsontext.dumps({"result": result, "terms": terms})
        self._texts.put(answer_key(leased, leased.attempts), text, until=task.texts_until)
        self._succeed(leased, leased.attempts, text)
        if not cached:
            self._sourcing.remember(partner, order, outcome)
        return True

    def _left_by_earlier_attempt(self, task: Task) -> tuple[int, bytes] | None:
        """An executor may have died between storing its answer and saying so."""
        for attempt in range(1, task.attempts + 1):
            if text := self._texts.get(answer_key(task, attempt)):
                return attempt, text
        return None

    def _succeed(self, task: Task, attempt: int, text: bytes) -> None:
        terms = jsontext.loads(text)["terms"]
        voucher = msgspec.convert({**terms, "answer_hash": digest(text)}, Voucher)
        self._tasks.move(
            task,
            State.SUCCEEDED,
            due_at=0,
            answered_by=attempt,
            voucher=voucher,
            voucher_hash=voucher.hash_for(task.ref),
        )

    def _fail(self, task: Task, failure: Failure) -> None:
        self._tasks.move(
            task,
            State.FAILED,
            due_at=0,
            error_code=failure.code,
            error_reason=failure.message,
            failure_cost_micro_usd=failure.cost_micro_usd,
        )


def _result(order: Order, answer: Answer, *, cached: bool) -> dict[str, Any]:
    return {
        "status": "succeeded",
        "answerContent": answer.text,
        "references": answer.references,
        "marketView": order.question.market.applied,
        "cached": cached,
        "modelUsed": answer.model_used,
    }


def _terms(partner: Partner, order: Order, answer: Answer, *, cached: bool) -> dict[str, Any]:
    """The voucher's fields. They are stored with the answer, so that it can be billed by itself."""
    paid_by = (
        KeyOwner.PARTNER if order.model.routes[answer.route_index].api_key else KeyOwner.OPERATOR
    )
    return {
        "platform": answer.platform,
        "key_owner": KeyOwner.CACHE if cached else paid_by,
        "input_tokens": answer.usage.input_tokens,
        "output_tokens": answer.usage.output_tokens,
        "fee_micro_yen": partner.fee_micro_yen(order.model),
        "ai_cost_micro_usd": answer.cost_micro_usd,
    }
