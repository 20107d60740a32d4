"""Gemini: generateContent, or the Interactions API where a route asks for it.

Citations come with UTF-8 byte offsets into one part of the text. They serve only to put the
references in order: nothing is written into the text.
"""

from typing import Any
from urllib.parse import quote

from msgspec import Struct, field

from sekisho.core.messages import Reply
from sekisho.feed.providers import faults
from sekisho.feed.providers.answers import Question, Reference, Usage
from sekisho.feed.providers.calls import Call, Count, Reading, parsed, post
from sekisho.feed.providers.error_replies import fault_inside_200
from sekisho.feed.providers.faults import Fault
from sekisho.feed.providers.routes import Route

_REFUSALS = (
    "BLOCKLIST",
    "ESCALATION",
    "LANGUAGE",
    "MODEL_ARMOR",
    "PROHIBITED_CONTENT",
    "RECITATION",
    "SAFETY",
    "SPII",
)


def call(route: Route, question: Question, country: str) -> Call:
    model, limit = route.model.removeprefix("models/"), route.max_output_tokens
    fields: dict[str, Any]
    if route.interactions:
        path = "/interactions"
        fields = {
            "model": model,
            "system_instruction": question.instruction(),
            "input": question.prompt,
            "tools": [{"type": "google_search"}] if route.searches else None,
            "generation_config": {"max_output_tokens": limit} if limit else None,
            "store": False,
        }
    else:
        path = f"/models/{quote(model, safe='')}:generateContent"
        fields = {
            "systemInstruction": {"parts": [{"text": question.instruction()}]},
            "contents": [{"role": "user", "parts": [{"text": question.prompt}]}],
            "tools": [{"googleSearch": {}}] if route.searches else None,
            "generationConfig": {"maxOutputTokens": limit} if limit else None,
        }
    return Call(post(route, path, fields), _read)


class _Envelope(Struct):
    object: str = ""
    steps: Any = None
    error: Any = None


def _read(reply: Reply) -> Reading:
    envelope = parsed(reply, _Envelope)
    if envelope.error:
        raise fault_inside_200(envelope.error)
    if envelope.object == "interaction" or envelope.steps is not None:
        return _read_interaction(parsed(reply, _Interaction))
    return _read_generated(parsed(reply, _Generated))


class _Source(Struct):
    url: str = ""
    uri: str = ""
    title: str = ""


class _Part(Struct):
    text: str = ""
    thought: bool = False
    annotations: list[_Source] = []


class _Content(Struct):
    parts: list[_Part] = []


class _Chunk(Struct):
    web: _Source = field(default_factory=_Source)


class _Segment(Struct, rename="camel", order=True):
    part_index: int = 0
    start_index: int = 0


class _Support(Struct, rename="camel"):
    segment: _Segment = field(default_factory=_Segment)
    grounding_chunk_indices: list[Count] = []


class _Grounding(Struct, rename="camel"):
    grounding_chunks: list[_Chunk] = []
    grounding_supports: list[_Support] = []
    web_search_queries: list[str] = []


class _Candidate(Struct, rename="camel"):
    content: _Content = field(default_factory=_Content)
    finish_reason: str = ""
    grounding_metadata: _Grounding = field(default_factory=_Grounding)


class _Tokens(Struct, rename="camel"):
    prompt_token_count: Count = 0
    tool_use_prompt_token_count: Count = 0
    candidates_token_count: Count = 0
    thoughts_token_count: Count = 0
    cached_content_token_count: Count = 0


class _Feedback(Struct, rename="camel"):
    block_reason: str = ""


class _Generated(Struct, rename="camel"):
    model_version: str = ""
    candidates: list[_Candidate] = []
    prompt_feedback: _Feedback = field(default_factory=_Feedback)
    usage_metadata: _Tokens = field(default_factory=_Tokens)


def _read_generated(generated: _Generated) -> Reading:
    candidate = generated.candidates[0] if generated.candidates else _Candidate()
    text = "".join(part.text for part in candidate.content.parts if not part.thought)
    tokens, grounding = generated.usage_metadata, candidate.grounding_metadata
    usage = Usage(
        tokens.prompt_token_count + tokens.tool_use_prompt_token_count,
        tokens.candidates_token_count + tokens.thoughts_token_count,
        tokens.cached_content_token_count,
        len(list(filter(None, grounding.web_search_queries))),
    )
    fault = _generated_fault(generated.prompt_feedback.block_reason, candidate.finish_reason, text)
    return Reading(text, _cited(grounding), usage, generated.model_version, fault)


def _cited(grounding: _Grounding) -> list[Reference]:
    """The chunks that support some of the text, or all of them if the reply does not say."""
    pages = [Reference(chunk.web.uri, chunk.web.title) for chunk in grounding.grounding_chunks]
    supports = sorted(grounding.grounding_supports, key=lambda support: support.segment)
    places = [at for support in supports for at in support.grounding_chunk_indices]
    return [pages[at] for at in places if at < len(pages)] or pages


def _generated_fault(block_reason: str, finish_reason: str, text: str) -> Fault | None:
    if block_reason or finish_reason in _REFUSALS:
        return faults.refused(block_reason or finish_reason)
    if finish_reason == "PUP_LIMITED_DISABLED":
        return faults.bad_setup("has limited the account under its Prohibited Use Policy")
    if not finish_reason:
        return faults.unexplained()
    return None if finish_reason == "STOP" else faults.unfinished(finish_reason, text)


class _Arguments(Struct):
    queries: list[str] = []


class _Step(Struct):
    type: str = ""
    content: list[_Part] = []
    arguments: _Arguments = field(default_factory=_Arguments)
    is_error: bool = False
    error: Any = None


class _Totals(Struct):
    total_input_tokens: Count = 0
    total_tool_use_tokens: Count = 0
    total_output_tokens: Count = 0
    total_thought_tokens: Count = 0
    total_cached_tokens: Count = 0


class _Interaction(Struct):
    model: str = ""
    status: str = ""
    steps: list[_Step] = []
    usage: _Totals = field(default_factory=_Totals)


def _read_interaction(interaction: _Interaction) -> Reading:
    steps, totals = interaction.steps, interaction.usage
    parts = [part for step in steps if step.type == "model_output" for part in step.content]
    text = "".join(part.text for part in parts)
    usage = Usage(
        totals.total_input_tokens + totals.total_tool_use_tokens,
        totals.total_output_tokens + totals.total_thought_tokens,
        totals.total_cached_tokens,
        sum(len(step.arguments.queries) for step in steps if step.type == "google_search_call"),
    )
    cited = [Reference(each.url, each.title) for part in parts for each in part.annotations]
    return Reading(text, cited, usage, interaction.model, _interaction_fault(interaction, text))


def _interaction_fault(interaction: _Interaction, text: str) -> Fault | None:
    if interaction.status == "failed":
        return faults.unexplained()
    if any(step.type == "model_output" and step.error for step in interaction.steps):
        return faults.transient("broke off its answer")
    if interaction.status != "completed":
        return faults.unfinished(interaction.status, text)
    results = [step for step in interaction.steps if step.type == "google_search_result"]
    return faults.search_failed() if results and all(each.is_error for each in results) else None
