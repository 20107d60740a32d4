"""What is kept of a task for good. Its texts are apart, so that each move is a small write."""

from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct

from sekisho.core import jsontext
from sekisho.core.ids import digest
from sekisho.feed.states import State

NO_PLATFORM = "none"  # for a task whose model the partner's file does not name


class TaskRef(NamedTuple):
    """A task's identity: one that is offered again under the same three names is the same task."""

    partner: str
    task_id: str
    platform: str

    @property
    def code(self) -> str:
        """The `Idempotency-Key` of its result, and the id of its ledger entry."""
        return f"feed_{digest(jsontext.dumps(tuple(self)))[:32]}"


class KeyOwner(StrEnum):
    """Whose key paid the AI platform."""

    PARTNER = "partner"
    OPERATOR = "operator"
    CACHE = "cache"


class Voucher(Struct, frozen=True, kw_only=True):
    """What a success is billed on. It is fixed before delivery, and its hash goes in the ledger."""

    answer_hash: str
    platform: str
    key_owner: KeyOwner
    input_tokens: int
    output_tokens: int
    fee_micro_yen: int
    ai_cost_micro_usd: int | None

    def hash_for(self, ref: TaskRef) -> str:
        return digest(jsontext.canonical([ref.code, self]))


class Resolution(Struct, frozen=True):
    action: str
    by: str
    at: int


class Task(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Times are whole seconds since the epoch."""

    partner: str
    task_id: str
    platform: str
    model: str = ""  # the partner's name for it, if its file has that name
    state: State
    offer_hash: str  # tells apart the texts of rival pollers that were offered different content
    token: str = ""  # new with every write, so it fences out whoever read an earlier one
    pulled_at: int
    expires_at: int  # nothing is asked or sent after this
    texts_until: int
    listed_at: int = 0  # orders the index of its phase
    due_at: int = 0  # when its lease or its backoff ends
    attempts: int = 0
    answered_by: int = 0  # the attempt whose answer counts
    voucher: Voucher | None = None
    voucher_hash: str = ""
    error_code: str = ""
    error_reason: str = ""
    failure_cost_micro_usd: int | None = 0  # what the platform charged for no answer
    sends: int = 0
    doubted: bool = False  # an earlier send may have arrived
    delivered_at: int | None = None
    billed_at: int | None = None
    reason: str = ""  # why it has not been delivered
    resolutions: tuple[Resolution, ...] = ()

    @property
    def ref(self) -> TaskRef:
        return TaskRef(self.partner, self.task_id, self.platform)
