"""Chat completions: DeepSeek, and any other server that is compatible with OpenAI's."""

from typing import Any

from msgspec import Struct, field

from sekisho.core.messages import Reply
from sekisho.feed.providers import faults
from sekisho.feed.providers.answers import Question, Reference, Usage
from sekisho.feed.providers.calls import Call, Count, Reading, micro_usd, parsed, post
from sekisho.feed.providers.error_replies import fault_inside_200
from sekisho.feed.providers.faults import Fault
from sekisho.feed.providers.references import marker_numbers
from sekisho.feed.providers.routes import Route

# Servers differ on the word for a natural end, and some give none.
_FINISHED = ("stop", "eos", "eos_token", "end_turn", "stop_sequence", "")


def call(route: Route, question: Question, country: str) -> Call:
    fields = {
        "model": route.model,
        "messages": [
            {"role": "system", "content": question.instruction()},
            {"role": "user", "content": question.prompt},
        ],
        "max_tokens": route.max_output_tokens,
    }
    return Call(post(route, "/chat/completions", fields), _read)


class _Source(Struct):
    url: str = ""
    title: str = ""
    end_index: int = 0


class _Annotation(Struct):
    url_citation: _Source = field(default_factory=_Source)


class _Part(Struct):
    type: str = ""
    text: str = ""


class _Message(Struct):
    content: str | list[_Part] = ""
    refusal: str = ""
    annotations: list[_Annotation] = []


class _Choice(Struct):
    message: _Message = field(default_factory=_Message)
    finish_reason: str = ""
    error: Any = None


class _PromptDetails(Struct):
    cached_tokens: Count = 0


class _CostDetails(Struct):
    upstream_inference_cost: Any = None


class _Usage(Struct):
    prompt_tokens: Count = 0
    completion_tokens: Count = 0
    prompt_tokens_details: _PromptDetails = field(default_factory=_PromptDetails)
    cost: Any = None  # this and the next two are OpenRouter's
    is_byok: bool = False
    cost_details: _CostDetails = field(default_factory=_CostDetails)


class _Completion(Struct):
    model: str = ""
    choices: list[_Choice] = []
    usage: _Usage = field(default_factory=_Usage)
    error: Any = None


def _read(reply: Reply) -> Reading:
    completion = parsed(reply, _Completion)
    choice = completion.choices[0] if completion.choices else _Choice()
    text, usage = _without_thinking(_text(choice.message)), completion.usage
    return Reading(
        text,
        _references(choice.message, text),
        Usage(
            usage.prompt_tokens,
            usage.completion_tokens,
            usage.prompt_tokens_details.cached_tokens,
            reported_micro_usd=_charge_micro_usd(usage),
        ),
        completion.model,
        _fault(completion, choice, text),
    )


def _text(message: _Message) -> str:
    if isinstance(message.content, str):
        return message.content
    return "".join(part.text for part in message.content if part.type == "text")


def _without_thinking(text: str) -> str:
    """Some servers leave the reasoning at the head of the answer.

    Its opening tag is missing where the server's chat template put that in the prompt. A tag
    that stands in a sentence or in backticks is part of the answer.
    """
    reasoning, closed, answer = text.partition("</think>")
    opened = reasoning.lstrip().startswith("<think>")
    mentioned = "<think>" in reasoning or reasoning.endswith((" ", "`"))
    return answer.lstrip() if opened or (closed and not mentioned) else text


def _references(message: _Message, text: str) -> list[Reference]:
    """Citations that have no place in the text are what its markers count: [1] is the first."""
    sources = [annotation.url_citation for annotation in message.annotations]
    marked = set() if any(source.end_index for source in sources) else set(marker_numbers(text))
    return [
        Reference(source.url, source.title, number if number in marked else None)
        for number, source in enumerate(sources, 1)
    ]


def _charge_micro_usd(usage: _Usage) -> int | None:
    """With a vendor's own key, OpenRouter's `cost` is only its fee; the vendor charges the rest."""
    own = micro_usd(usage.cost)
    vendors = micro_usd(usage.cost_details.upstream_inference_cost) if usage.is_byok else 0
    return None if own is None or vendors is None else own + vendors


def _fault(completion: _Completion, choice: _Choice, text: str) -> Fault | None:
    if error := completion.error or choice.error:
        return fault_inside_200(error)
    if not completion.choices:
        return faults.unexplained()
    reason = choice.finish_reason.lower()
    if choice.message.refusal or reason == "content_filter":
        return faults.refused("refusal" if choice.message.refusal else reason)
    if reason in ("error", "insufficient_system_resource"):
        return faults.transient(f"broke off its answer ({reason})")
    return None if reason in _FINISHED else faults.unfinished(reason, text)
