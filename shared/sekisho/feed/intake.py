"""From a page of offers to claimed and queued tasks."""

from contextlib import suppress
from typing import Literal, NamedTuple

from msgspec.structs import replace

from sekisho.core.errors import Invalid
from sekisho.core.ids import digest
from sekisho.core.jsontext import is_too_deep
from sekisho.core.runtime import Runtime
from sekisho.feed.offers import deadline_of, id_of, model_name_of, model_of, read_order
from sekisho.feed.partner import Partner
from sekisho.feed.partner_json import verbatim
from sekisho.feed.providers.answers import Failure
from sekisho.feed.queues import Queues
from sekisho.feed.states import State
from sekisho.feed.task import NO_PLATFORM, Task, TaskRef
from sekisho.feed.tasks import Tasks
from sekisho.feed.texts import Texts, offer_key
from sekisho.feed.workers import Workers

_DAY_S = 86_400
USUAL_LIFE_S = 3 * _DAY_S  # for a task without a deadline: enough to outlast a weekend's outage
_CLAIMS_AT_ONCE = 8


class Taken(NamedTuple):
    new: list[TaskRef]
    repeated: int
    unusable: int  # no result could be made for these
    unstored: int  # our own error, so the gateway must offer these again


class Intake:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._tasks = Tasks(runtime)
        self._texts = Texts(runtime)
        self._queues = Queues(runtime)
        self._retention_s = runtime.settings.integer("FEED_RETENTION_DAYS") * _DAY_S

    def take(self, partner: Partner, offers: list[object]) -> Taken:
        usable = [(ref, offer) for offer in offers if (ref := _ref_of(partner, offer))]
        if unusable := len(offers) - len(usable):
            self._runtime.telemetry.warning(
                "tasks have no usable id, or are nested too deeply", partner=partner.name
            )
            self._runtime.telemetry.count("UnusableTasks", unusable)
        unknown: dict[TaskRef, object] = {}
        for ref, offer in usable:
            unknown.setdefault(ref, offer)
        for known in list(self._tasks.get_many(list(unknown))):  # a read costs a fifth of a claim
            del unknown[known.ref]

        with Workers[TaskRef, Task | Literal[False]](self._runtime, _CLAIMS_AT_ONCE) as workers:
            for ref, offer in unknown.items():
                workers.start(ref, self._claim, partner, ref, offer)
            outcomes = dict(workers.remaining())
        new = [task for ref in unknown if (task := outcomes[ref])]
        self._queues.to_executors(task.ref for task in new if task.state is State.PULLED)
        if any(task.state is State.FAILED for task in new):
            self._queues.call_courier(partner.name)
        unstored = list(outcomes.values()).count(None)
        repeated = len(usable) - len(new) - unstored
        return Taken([task.ref for task in new], repeated, unusable, unstored)

    def _claim(self, partner: Partner, ref: TaskRef, offer: object) -> Task | Literal[False]:
        """False if it is known already. Its text is stored first, so that no task lacks one."""
        model = model_name_of(partner, offer)
        # Its model's platform may have been changed in the file since it was first offered.
        if model and any(
            each.model == model for each in self._tasks.with_id(partner.name, ref.task_id)
        ):
            return False
        order = read_order(partner, offer)
        text = verbatim(offer)
        now = self._tasks.now()
        texts_until = now + self._retention_s
        deadline = None
        with suppress(Invalid):  # `order` is then a failure that says so
            deadline = deadline_of(partner, offer)
        task = Task(
            **ref._asdict(),
            model=model if ref.platform != NO_PLATFORM else "",
            state=State.PULLED,
            offer_hash=digest(text)[:16],
            pulled_at=now,
            expires_at=min(now + USUAL_LIFE_S if deadline is None else deadline, texts_until),
            texts_until=texts_until,
        )
        if isinstance(order, Failure):
            task = replace(
                task, state=State.FAILED, error_code=order.code, error_reason=order.message
            )
        self._texts.put(offer_key(task), text, until=texts_until)
        return self._tasks.claim(task) or False


def _ref_of(partner: Partner, offer: object) -> TaskRef | None:
    """None if it has no usable id, or could not be read back once it was stored."""
    if (task_id := id_of(partner, offer)) is None or is_too_deep(offer):
        return None
    model = model_of(partner, offer)
    return TaskRef(partner.name, task_id, str(model.platform) if model else NO_PLATFORM)
