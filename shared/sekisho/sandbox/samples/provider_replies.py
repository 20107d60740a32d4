"""The sample provider's replies, in each platform's shape. Each function is named for its API."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

SOURCES = (
    {"url": "https://guide.example/sample", "title": "A sample guide"},
    {"url": "https://reviews.example/sample", "title": "Sample reviews"},
)


class Ending(IntEnum):
    FINISHED = 0
    REFUSED = 1
    CUT_OFF = 2


@dataclass(frozen=True)
class Draft:
    model: str
    answer: str
    ending: Ending
    searched: bool
    input_tokens: int

    @property
    def text(self) -> str:
        return self.by_ending(self.answer, "", self.answer[: len(self.answer) // 2])

    @property
    def output_tokens(self) -> int:
        return 1 + len(self.text) // 4

    @property
    def citations(self) -> list[dict[str, str]]:
        """The first page is cited twice, as real answers do."""
        return [*SOURCES, SOURCES[0]] if self.searched else []

    def by_ending(self, finished: str, refused: str, cut_off: str) -> str:
        return (finished, refused, cut_off)[self.ending]


def responses(draft: Draft) -> object:
    annotations = [{"type": "url_citation", **source} for source in draft.citations]
    part: dict[str, Any] = {"type": "output_text", "text": draft.text, "annotations": annotations}
    if draft.ending is Ending.REFUSED:
        part = {"type": "refusal", "refusal": "The sample was told to refuse."}
    status = draft.by_ending("completed", "completed", "incomplete")
    search = {"type": "web_search_call", "status": "completed", "action": {"type": "search"}}
    said = {"type": "message", "role": "assistant", "status": status, "content": [part]}
    return {
        "object": "response",
        "model": draft.model,
        "status": status,
        "error": None,
        "incomplete_details": None if status == "completed" else {"reason": "max_output_tokens"},
        "output": [search, said] if draft.searched else [said],
        "usage": {"input_tokens": draft.input_tokens, "output_tokens": draft.output_tokens},
    }


def chat(draft: Draft) -> object:
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": draft.text or None},
        "finish_reason": draft.by_ending("stop", "content_filter", "length"),
    }
    return {
        "object": "chat.completion",
        "model": draft.model,
        "choices": [choice],
        "usage": {"prompt_tokens": draft.input_tokens, "completion_tokens": draft.output_tokens},
    }


def messages(draft: Draft) -> object:
    search = [
        {"type": "text", "text": "I will search for that."},
        {"type": "server_tool_use", "name": "web_search", "input": {"query": "sample"}},
        {"type": "web_search_tool_result", "content": list(SOURCES)},
    ]
    citations = [{"type": "web_search_result_location", **source} for source in draft.citations]
    said = {"type": "text", "text": draft.text, "citations": citations or None}
    return {
        "type": "message",
        "model": draft.model,
        "content": [*search, said] if draft.searched else [said],
        "stop_reason": draft.by_ending("end_turn", "refusal", "max_tokens"),
        "usage": {
            "input_tokens": draft.input_tokens,
            "output_tokens": draft.output_tokens,
            "server_tool_use": {"web_search_requests": 1} if draft.searched else None,
        },
    }


def generate_content(draft: Draft) -> object:
    candidate: dict[str, Any] = {
        "content": {"role": "model", "parts": [{"text": draft.text}]} if draft.text else {},
        "finishReason": draft.by_ending("STOP", "SAFETY", "MAX_TOKENS"),
    }
    if draft.searched:
        chunks = [{"web": {"uri": each["url"], "title": each["title"]}} for each in draft.citations]
        candidate["groundingMetadata"] = {"groundingChunks": chunks, "webSearchQueries": ["sample"]}
    return {
        "modelVersion": draft.model,
        "candidates": [candidate],
        "usageMetadata": {
            "promptTokenCount": draft.input_tokens,
            "candidatesTokenCount": draft.output_tokens,
        },
    }


def interactions(draft: Draft) -> object:
    annotations = [{"type": "url_citation", **source} for source in draft.citations]
    part = {"type": "text", "text": draft.text, "annotations": annotations}
    search = [
        {"type": "google_search_call", "arguments": {"queries": ["sample"]}},
        {"type": "google_search_result", "is_error": False},
    ]
    return {
        "object": "interaction",
        "model": draft.model,
        "status": draft.by_ending("completed", "incomplete", "incomplete"),
        "steps": [{"type": "model_output", "content": [part]}, *(search if draft.searched else [])],
        "usage": {
            "total_input_tokens": draft.input_tokens,
            "total_output_tokens": draft.output_tokens,
        },
    }


def converse(draft: Draft) -> object:
    content: list[object] = [{"text": draft.text}]
    if draft.searched:
        citations = [
            {"title": each["title"], "location": {"web": {"url": each["url"]}}}
            for each in draft.citations
        ]
        content = [
            {"toolUse": {"name": "nova_grounding", "input": {"query": "sample"}}},
            {"toolResult": {"status": "success", "content": [{"text": "[HIDDEN]"}]}},
            *content,
            {"citationsContent": {"citations": citations}},
        ]
    return {
        "output": {"message": {"role": "assistant", "content": content}},
        "stopReason": draft.by_ending("end_turn", "content_filtered", "max_tokens"),
        "usage": {"inputTokens": draft.input_tokens, "outputTokens": draft.output_tokens},
    }
