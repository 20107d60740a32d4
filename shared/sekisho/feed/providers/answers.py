"""What the feed asks a platform, and the two things that can come back."""

from enum import StrEnum

import msgspec

from sekisho.core import jsontext
from sekisho.feed.market import Market
from sekisho.feed.providers.routes import Platform


class ErrorCode(StrEnum):
    MODEL_NOT_SUPPORTED = "model_not_supported"
    REGION_NOT_SUPPORTED = "region_not_supported"
    INVALID_TASK = "invalid_task"
    EMPTY_ANSWER = "empty_answer"
    REFUSED = "refused"
    PROVIDER_ERROR = "provider_error"
    PROVIDER_TIMEOUT = "provider_timeout"
    QUOTA_EXHAUSTED = "quota_exhausted"


class Question(msgspec.Struct, frozen=True):
    prompt: str
    brand: str = ""
    market: Market = Market()

    def instruction(self) -> str:
        """The system instruction. The brand is quoted, so that it reads as a name and no more."""
        sentences = ["Answer the user's question directly.", self.market.instruction()]
        if brand := self.brand.strip():
            sentences.append(
                f"For context, the question concerns the brand {jsontext.dumps(brand).decode()}. "
                "Do not favour it, and mention it only where you would have anyway."
            )
        return " ".join(filter(None, sentences))


class Reference(msgspec.Struct, frozen=True, omit_defaults=True):
    url: str
    title: str
    number: int | None = None  # only where the text points here with a bare marker such as [7]


class Usage(msgspec.Struct, frozen=True):
    input_tokens: int = 0  # cached ones included
    output_tokens: int = 0  # reasoning included
    cached_tokens: int = 0
    searches: int = 0
    reported_micro_usd: int | None = None  # where the platform states what it charged

    def __add__(self, other: "Usage") -> "Usage":
        ours, theirs = self.reported_micro_usd, other.reported_micro_usd
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cached_tokens + other.cached_tokens,
            self.searches + other.searches,
            None if ours is None or theirs is None else ours + theirs,
        )


class Answer(msgspec.Struct, frozen=True, kw_only=True):
    """`usage` and the cost cover every reply that it took, including any that were discarded."""

    text: str
    references: tuple[Reference, ...] = ()
    usage: Usage = Usage()
    model_used: str
    platform: Platform
    route_index: int = 0
    cost_micro_usd: int | None = None


class Failure(msgspec.Struct, frozen=True):
    """The message is ours, never the platform's, whose errors can quote keys and account ids."""

    code: ErrorCode
    message: str
    calls: int = 0
    cost_micro_usd: int | None = None
