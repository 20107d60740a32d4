"""The requests that the sample provider takes. Like the real ones, it refuses unknown fields."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple, TypeAlias
from urllib.parse import unquote

from msgspec import Meta, Struct, json

from sekisho.core.messages import Request
from sekisho.sandbox.samples import provider_replies as replies

Text: TypeAlias = Annotated[str, Meta(min_length=1)]
Limit: TypeAlias = Annotated[int, Meta(ge=1)]


class Understood(NamedTuple):
    model: str
    system: str
    prompt: str
    searches: bool


@dataclass(frozen=True)
class Format:
    understood: Callable[[Request], Understood]
    written: Callable[[replies.Draft], object]
    key_header: str = "Authorization"
    wants_key: bool = True

    def key(self, request: Request) -> str:
        return request.header(self.key_header).removeprefix("Bearer ")


def format_for(path: str) -> Format | None:
    return next((spoken for ending, spoken in _FORMATS.items() if path.endswith(ending)), None)


class _Strict(Struct, forbid_unknown_fields=True):
    pass


class _Turn(_Strict):
    role: Literal["system", "user"]
    content: Text


class _Location(_Strict):
    type: Literal["approximate"] | None = None
    country: Annotated[str, Meta(pattern="^[A-Z]{2}$")] | None = None


class _WebSearch(_Strict):
    type: Literal["web_search"]
    user_location: _Location | None = None


class _Responses(_Strict):
    model: Text
    input: Text | list[_Turn]
    instructions: str = ""
    tools: list[_WebSearch] = []
    tool_choice: Literal["auto", "required", "none"] = "auto"
    max_tool_calls: Limit | None = None
    max_output_tokens: Annotated[int, Meta(ge=16)] | None = None
    store: bool = True


def _responses(request: Request) -> Understood:
    body = json.decode(request.body, type=_Responses)
    if isinstance(body.input, str):
        return Understood(body.model, body.instructions, body.input, bool(body.tools))
    return Understood(body.model, *_system_and_prompt(body.input), bool(body.tools))


class _Chat(_Strict):
    model: Text
    messages: list[_Turn]
    max_tokens: Limit | None = None


def _chat(request: Request) -> Understood:
    body = json.decode(request.body, type=_Chat)
    return Understood(body.model, *_system_and_prompt(body.messages), False)


def _system_and_prompt(turns: Sequence[_Turn]) -> tuple[str, str]:
    if not turns or turns[-1].role != "user":
        raise ValueError("the last message must be the user's")
    return "".join(turn.content for turn in turns if turn.role == "system"), turns[-1].content


class _ServerTool(_Strict):
    type: Literal["web_search_20250305"]
    name: Literal["web_search"]
    max_uses: Limit | None = None
    user_location: _Location | None = None


class _Messages(_Strict):
    model: Text
    max_tokens: Limit
    messages: list[_Turn]
    system: str = ""
    tools: list[_ServerTool] = []


def _messages(request: Request) -> Understood:
    if not request.header("anthropic-version"):
        raise ValueError("anthropic-version: header is required")
    body = json.decode(request.body, type=_Messages)
    misplaced, prompt = _system_and_prompt(body.messages)
    if misplaced:
        raise ValueError("the system instruction is a field of its own, not a message")
    return Understood(body.model, body.system, prompt, bool(body.tools))


class _Part(_Strict):
    text: Text


class _Content(_Strict):
    parts: tuple[_Part]
    role: Literal["user"] = "user"


class _Generate(_Strict, rename="camel"):
    contents: tuple[_Content]
    system_instruction: _Content
    tools: list[dict[Literal["googleSearch"], _Strict]] = []
    generation_config: dict[Literal["maxOutputTokens"], Limit] = {}


def _generate(request: Request) -> Understood:
    body = json.decode(request.body, type=_Generate)
    system, prompt = body.system_instruction.parts[0].text, body.contents[0].parts[0].text
    return Understood(_model_in(request.url), system, prompt, bool(body.tools))


class _Interact(_Strict):
    model: Text
    input: Text
    system_instruction: str = ""
    tools: list[dict[Literal["type"], Literal["google_search"]]] = []
    generation_config: dict[Literal["max_output_tokens"], Limit] = {}
    store: bool = True


def _interact(request: Request) -> Understood:
    body = json.decode(request.body, type=_Interact)
    return Understood(body.model, body.system_instruction, body.input, bool(body.tools))


class _Spoken(_Strict):
    role: Literal["user"]
    content: tuple[_Part]


class _SystemTool(_Strict, rename="camel"):
    system_tool: dict[Literal["name"], Literal["nova_grounding"]]


class _Converse(_Strict, rename="camel"):
    messages: tuple[_Spoken]
    system: tuple[_Part]
    inference_config: dict[Literal["maxTokens"], Limit] = {}
    tool_config: dict[Literal["tools"], tuple[_SystemTool]] = {}


def _converse(request: Request) -> Understood:
    body = json.decode(request.body, type=_Converse)
    system, prompt = body.system[0].text, body.messages[0].content[0].text
    return Understood(_model_in(request.url), system, prompt, bool(body.tool_config))


def _model_in(url: str) -> str:
    if not (named := re.search(r"/models?/([^/:]+)(:generateContent|/converse)$", url)):
        raise ValueError("the path does not name a model")
    return unquote(named[1])


_FORMATS = {
    "/responses": Format(_responses, replies.response),
    "/chat/completions": Format(_chat, replies.completion, wants_key=False),
    "/messages": Format(_messages, replies.message),
    ":generateContent": Format(_generate, replies.generated, key_header="x-goog-api-key"),
    "/interactions": Format(_interact, replies.interaction, key_header="x-goog-api-key"),
    "/converse": Format(_converse, replies.conversed),
}
