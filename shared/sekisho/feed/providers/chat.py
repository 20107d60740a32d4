"""Chat completions: DeepSeek, and any other server that is compatible with OpenAI's."""

from typing import Any

from msgspec import Struct, field

from sekisho.core.messages import Reply
from sekisho.feed.providers import faults
from sekisho.feed.providers.answers import Question, Reference, Usage
from sekisho.feed.providers.faults import Fault
from sekisho.feed.providers.readings import Call, Count, Reading, embedded, micro_usd, parsed, post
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


class _Details(Struct):
    cached_tokens: Count = 0


class _Usage(Struct):
    prompt_tokens: Count = 0
    completion_tokens: Count = 0
    prompt_tokens_details: _Details = field(default_factory=_Details)
    cost: Any = None  # OpenRouter's


class _Completion(Struct):
    model: str = ""
    choices: list[_Choice] = []
    usage: _Usage = field(default_factory=_Usage)
    error: Any = None


def _read(reply: Reply) -> Reading:
    completion = parsed(reply, _Completion)
    choice = completion.choices[0] if completion.choices else _Choice()
    text, usage = _without_thinking(_text(choice.message)), completion.usage
    sources = [annotation.url_citation for annotation in choice.message.annotations]
    return Reading(
        text,
        [Reference(source.url, source.title) for source in sources],
        Usage(
            usage.prompt_tokens,
            usage.completion_tokens,
            usage.prompt_tokens_details.cached_tokens,
            reported_micro_usd=micro_usd(usage.cost),
        ),
        completion.model,
        _fault(completion, choice, text),
    )


def _text(message: _Message) -> str:
    if isinstance(message.content, str):
        return message.content
    return "".join(part.text for part in message.content if part.type == "text")


def _without_thinking(text: str) -> str:
    """Some servers leave the reasoning at the head of the answer. A tag further on is content."""
    if not text.lstrip().startswith("<think>"):
        return text
    return text.partition("</think>")[2].lstrip()


def _fault(completion: _Completion, choice: _Choice, text: str) -> Fault | None:
    if error := completion.error or choice.error:
        return embedded(error)
    if not completion.choices:
        return faults.passing("sent neither an answer nor a reason")
    reason = choice.finish_reason.lower()
    if choice.message.refusal or reason == "content_filter":
        return faults.refused("refusal" if choice.message.refusal else reason)
    if reason in ("error", "insufficient_system_resource"):
        return faults.passing(f"broke off its answer ({reason})")
    return None if reason in _FINISHED else faults.unfinished(reason, text)
