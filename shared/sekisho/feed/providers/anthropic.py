"""Anthropic's Messages API."""

from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec import Raw, Struct, field

from sekisho.core.messages import Reply
from sekisho.feed.providers import faults
from sekisho.feed.providers.answers import Question, Reference, Usage
from sekisho.feed.providers.calls import Call, Count, Reading, answer_passages, parsed, post
from sekisho.feed.providers.error_replies import fault_inside_200
from sekisho.feed.providers.faults import Fault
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


class _ToolUse(Struct):
    web_search_requests: Count = 0


class _StopDetails(Struct):
    category: str = "refusal"


class _Usage(Struct):
    input_tokens: Count = 0
    output_tokens: Count = 0
    cache_creation_input_tokens: Count = 0
    cache_read_input_tokens: Count = 0
    server_tool_use: _ToolUse = field(default_factory=_ToolUse)


class _Message(Struct):
    model: str = ""
    content: list[_Block] = []
    stop_reason: str = ""
    stop_details: _StopDetails = field(default_factory=_StopDetails)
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
    return _Turn(route, fields, [], []).call()


@dataclass(frozen=True)
class _Turn:
    """The assistant's turn, which takes more than one request if the platform pauses it."""

    route: Route
    fields: dict[str, Any]
    verbatim: list[Raw]  # the blocks before the pause, as they came
    blocks: list[_Block]  # the same, as we read them

    def call(self) -> Call:
        so_far = [{"role": "assistant", "content": self.verbatim}] if self.verbatim else []
        fields = self.fields | {"messages": self.fields["messages"] + so_far}
        return Call(post(self.route, "/messages", fields, anthropic_version=_VERSION), self._read)

    def _read(self, reply: Reply) -> Reading:
        message = parsed(reply, _Message)
        blocks = self.blocks + message.content
        text, references = _answer(blocks)
        usage = _usage(message.usage)
        if message.stop_reason == "pause_turn" and message.content:
            resumed = _Turn(self.route, self.fields, self.verbatim + _verbatim(reply), blocks)
            return Reading(text, references, usage, message.model, None, resumed.call())
        return Reading(text, references, usage, message.model, _fault(message, blocks, text))


def _verbatim(reply: Reply) -> list[Raw]:
    """Signatures cover these blocks, so they go back byte for byte."""
    try:
        return msgspec.json.decode(reply.body, type=_Verbatim).content
    except ValueError:
        raise faults.transient("paused with content that cannot be sent back") from None


def _answer(blocks: list[_Block]) -> tuple[str, list[Reference]]:
    passages = answer_passages(
        [block for block in blocks if "thinking" not in block.type],
        is_text=lambda block: block.type == "text",
        cites=lambda block: block.citations,
    )
    text = "\n\n".join("".join(block.text for block in passage) for passage in passages)
    cited = [each for passage in passages for block in passage for each in block.citations]
    return text, [Reference(citation.url, citation.title) for citation in cited]


def _usage(usage: _Usage) -> Usage:
    return Usage(
        usage.input_tokens + usage.cache_creation_input_tokens + usage.cache_read_input_tokens,
        usage.output_tokens,
        usage.cache_read_input_tokens,
        usage.server_tool_use.web_search_requests,
    )


def _fault(message: _Message, blocks: list[_Block], text: str) -> Fault | None:
    if message.error:
        return fault_inside_200(message.error)
    if not message.stop_reason:
        return faults.unexplained()
    if message.stop_reason == "refusal":
        return faults.refused(message.stop_details.category)
    if message.stop_reason not in ("end_turn", "stop_sequence"):
        return faults.unfinished(message.stop_reason, text)
    results = [block.content for block in blocks if block.type == "web_search_tool_result"]
    errors = [result.get("error_code") for result in results if isinstance(result, dict)]
    if len(errors) == len(results) and any(error in _SEARCH_OUTAGES for error in errors):
        return faults.search_failed()
    return None
