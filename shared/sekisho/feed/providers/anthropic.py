"""Anthropic's Messages API."""

from functools import partial
from itertools import groupby
from typing import Any

import msgspec
from msgspec import Raw, Struct, field

from sekisho.core.messages import Reply
from sekisho.feed.providers import faults
from sekisho.feed.providers.answers import Question, Reference, Usage
from sekisho.feed.providers.faults import Fault
from sekisho.feed.providers.readings import Call, Count, Reading, embedded, parsed, post
from sekisho.feed.providers.routes import Route

_VERSION = "2026-10-21"
_MAX_TOKENS = 16_000  # the API has no default
# The other error codes are the model's own doing, and it answers from what it has.
_SEARCH_OUTAGES = ("unavailable", "too_many_requests")


class _Citation(Struct):
    url: str = ""
    title: str = ""


class _Block(Struct):
    type: str = ""
    text: str = ""
    citations: list[_Citation] = []
    content: Any = None  # of a search: a list of pages, or an object if it failed


class _Details(Struct):
    web_search_requests: Count = 0
    category: str = "refusal"


class _Usage(Struct):
    input_tokens: Count = 0
    output_tokens: Count = 0
    cache_creation_input_tokens: Count = 0
    cache_read_input_tokens: Count = 0
    server_tool_use: _Details = field(default_factory=_Details)


class _Message(Struct):
    model: str = ""
    content: list[_Block] = []
    stop_reason: str = ""
    stop_details: _Details = field(default_factory=_Details)
    usage: _Usage = field(default_factory=_Usage)
    error: Any = None


class _Verbatim(Struct):
    content: list[Raw]


def call(route: Route, question: Question, country: str) -> Call:
    search = {
        "type": "web_search_20250305",
        "name": "web_search",
        "max_uses": route.max_searches,
        "user_location": {"type": "approximate", "country": country} if country else None,
    }
    fields = {
        "model": route.model,
        "system": question.instruction(),
        "messages": [{"role": "user", "content": question.prompt}],
        "max_tokens": route.max_output_tokens or _MAX_TOKENS,
        "tools": [search] if route.searches else None,
    }
    return _turn(route, fields, [], [])


def _turn(route: Route, fields: dict[str, Any], said: list[Raw], earlier: list[_Block]) -> Call:
    """`said` and `earlier` are the blocks before a pause: as they came, and as we read them."""
    turns = [*fields["messages"], *([{"role": "assistant", "content": said}] if said else [])]
    request = post(route, "/messages", fields | {"messages": turns}, anthropic_version=_VERSION)
    return Call(request, partial(_read, route, fields, said, earlier))


def _read(
    route: Route, fields: dict[str, Any], said: list[Raw], earlier: list[_Block], reply: Reply
) -> Reading:
    message = parsed(reply, _Message)
    blocks = earlier + message.content
    passages = _passages(blocks)
    text = "\n\n".join("".join(block.text for block in passage) for passage in passages)
    cited = [each for passage in passages for block in passage for each in block.citations]
    references = [Reference(citation.url, citation.title) for citation in cited]
    usage = _usage(message.usage)
    if message.stop_reason == "pause_turn" and message.content:
        sequel = _turn(route, fields, said + _verbatim(reply), blocks)
        return Reading(text, references, usage, message.model, None, sequel)
    return Reading(text, references, usage, message.model, _fault(message, blocks, text))


def _verbatim(reply: Reply) -> list[Raw]:
    """Signatures cover these blocks, so they go back byte for byte."""
    try:
        return msgspec.json.decode(reply.body, type=_Verbatim).content
    except ValueError:
        raise faults.passing("paused with content that cannot be sent back") from None


def _passages(blocks: list[_Block]) -> list[list[_Block]]:
    """The text after the last search, and any before it that cites. The rest is narration."""
    spoken = [block for block in blocks if "thinking" not in block.type]
    runs = [list(run) for _, run in groupby(spoken, lambda block: block.type == "text")]
    return [
        run
        for run in runs
        if run[0].type == "text" and (run is runs[-1] or any(block.citations for block in run))
    ]


def _usage(usage: _Usage) -> Usage:
    return Usage(
        usage.input_tokens + usage.cache_creation_input_tokens + usage.cache_read_input_tokens,
        usage.output_tokens,
        usage.cache_read_input_tokens,
        usage.server_tool_use.web_search_requests,
    )


def _fault(message: _Message, blocks: list[_Block], text: str) -> Fault | None:
    if message.error:
        return embedded(message.error)
    if not message.stop_reason:
        return faults.passing("sent neither an answer nor a reason")
    if message.stop_reason == "refusal":
        return faults.refused(message.stop_details.category)
    if message.stop_reason not in ("end_turn", "stop_sequence"):
        return faults.unfinished(message.stop_reason, text)
    results = [block.content for block in blocks if block.type == "web_search_tool_result"]
    errors = [result.get("error_code") for result in results if isinstance(result, dict)]
    if len(errors) == len(results) and any(error in _SEARCH_OUTAGES for error in errors):
        return faults.search_failed()
    return None
