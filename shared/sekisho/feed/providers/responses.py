"""The Responses API: OpenAI's own, and the dialects of it that xAI and Perplexity speak."""

from decimal import Decimal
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

_TICKS_PER_USD = 10**10


def openai(route: Route, question: Question, country: str) -> Call:
    # With no location at all, OpenAI searches as if from the United States.
    location = {"type": "approximate", "country": country or None}
    search = {
        "tools": [{"type": "web_search", "user_location": location}],
        "max_tool_calls": route.max_searches,
    }
    asked = {"instructions": question.instruction(), "input": question.prompt}
    return _call(route, asked, search)


def xai(route: Route, question: Question, country: str) -> Call:
    turns = [
        {"role": "system", "content": question.instruction()},
        {"role": "user", "content": question.prompt},
    ]
    return _call(route, {"input": turns}, {"tools": [{"type": "web_search"}]})


def perplexity(route: Route, question: Question, country: str) -> Call:
    location = {"country": country} if country else None
    search = {
        "tools": [{"type": "web_search", "user_location": location}],
        "tool_choice": "required",  # a search that is only offered is often skipped
    }
    asked = {"instructions": question.instruction(), "input": question.prompt}
    return _call(route, asked, search)


def _call(route: Route, asked: dict[str, Any], search: dict[str, Any]) -> Call:
    fields = {
        "model": route.model,
        **asked,
        **(search if route.searches else {}),
        "max_output_tokens": route.max_output_tokens,
        "store": False,
    }
    return Call(post(route, "/responses", fields), _read)


class _Source(Struct):
    url: str = ""
    title: str = ""
    id: int | str = ""


class _Part(Struct):
    type: str = ""
    text: str = ""
    annotations: list[_Source] = []


class _Action(Struct):
    type: str = "search"


class _Item(Struct):
    type: str = ""
    status: str = ""
    phase: str = ""
    content: list[_Part] = []
    action: _Action = field(default_factory=_Action)
    results: list[_Source] = []


class _InputDetails(Struct):
    cached_tokens: Count = 0


class _Cost(Struct):
    total_cost: Any = None


class _IncompleteDetails(Struct):
    reason: str = ""


class _Usage(Struct):
    input_tokens: Count = 0
    output_tokens: Count = 0
    input_tokens_details: _InputDetails = field(default_factory=_InputDetails)
    cost: _Cost = field(default_factory=_Cost)  # Perplexity's
    cost_in_usd_ticks: Count | None = None  # xAI's


class _Response(Struct):
    status: str = "completed"
    model: str = ""
    output: list[_Item] | None = None
    usage: _Usage = field(default_factory=_Usage)
    incomplete_details: _IncompleteDetails = field(default_factory=_IncompleteDetails)
    error: Any = None


def _read(reply: Reply) -> Reading:
    response = parsed(reply, _Response)
    items = response.output or []
    messages = _final_messages(items)
    parts = [part for message in messages for part in message.content]
    text = "\n\n".join(
        "".join(part.text for part in message.content if part.type == "output_text")
        for message in messages
    )
    cited = [Reference(each.url, each.title) for part in parts for each in part.annotations]
    return Reading(
        text,
        cited or _marked(text, items),
        _usage(response.usage, items),
        response.model,
        _fault(response, messages, text),
    )


def _final_messages(items: list[_Item]) -> list[_Item]:
    """Leaves out what the model said while it worked, whether or not that is labelled."""
    if final := [item for item in items if item.phase == "final_answer"]:
        return final
    places = [
        at for at, item in enumerate(items) if item.type == "message" and item.phase != "commentary"
    ]
    searches = [at for at, item in enumerate(items) if "search" in item.type]
    last_search = max((at for at in searches if places and at < places[-1]), default=-1)
    return [items[at] for at in places if at > last_search]


def _marked(text: str, items: list[_Item]) -> list[Reference]:
    """Perplexity's search results that the text points to, or all if it has no markers."""
    found = [source for item in items if item.type == "search_results" for source in item.results]
    by_id = {str(source.id): source for source in found}
    marked = [
        Reference(source.url, source.title, number)
        for number in marker_numbers(text)
        if (source := by_id.get(str(number)))
    ]
    return marked or [Reference(source.url, source.title) for source in found]


def _usage(usage: _Usage, items: list[_Item]) -> Usage:
    searches = sum(
        item.type == "search_results"
        or (item.type, item.action.type, item.status) == ("web_search_call", "search", "completed")
        for item in items
    )
    if usage.cost_in_usd_ticks is not None:
        charged_usd = Decimal(usage.cost_in_usd_ticks) / _TICKS_PER_USD
    else:
        charged_usd = usage.cost.total_cost
    cached = usage.input_tokens_details.cached_tokens
    return Usage(usage.input_tokens, usage.output_tokens, cached, searches, micro_usd(charged_usd))


def _fault(response: _Response, messages: list[_Item], text: str) -> Fault | None:
    if response.error:
        return fault_inside_200(response.error)
    if response.status == "failed" or response.output is None:
        return faults.unexplained()
    reason = response.incomplete_details.reason
    if reason == "content_filter":
        return faults.refused(reason)
    if any(part.type == "refusal" for message in messages for part in message.content):
        return faults.refused("refusal")
    if response.status != "completed" or any(each.status == "incomplete" for each in messages):
        return faults.unfinished(reason or response.status, text)
    if {item.status for item in response.output if item.type == "web_search_call"} == {"failed"}:
        return faults.search_failed()
    return None
