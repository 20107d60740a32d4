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


class Parsed(NamedTuple):
    model: str
    system: str
    prompt: str
    searches: bool


@dataclass(frozen=True)
class Api:
    parse: Callable[[Request], Parsed]
    reply_body: Callable[[replies.Draft], object]
    key_header: str = "Authorization"
    wants_key: bool = True

    def key(self, request: Request) -> str:
        return request.header(self.key_header).removeprefix("Bearer ")


def api_at(path: str) -> Api | None:
    return next((api for ending, api in _APIS.items() if path.endswith(ending)), None)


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


def _responses(request: Request) -> Parsed:
    body = json.decode(request.body, type=_Responses)
    if isinstance(body.input, str):
        return Parsed(body.model, body.instructions, body.input, bool(body.tools))
    return Parsed(body.model, *_system_and_prompt(body.input), bool(body.tools))


class _Chat(_Strict):
    model: Text
    messages: list[_Turn]
    max_tokens: Limit | None = None


def _chat(request: Request) -> Parsed:
    body = json.decode(request.body, type=_Chat)
    return Parsed(body.model, *_system_and_prompt(body.messages), False)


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


def _messages(request: Request) -> Parsed:
    if not request.header("anthropic-version"):
        raise ValueError("anthropic-version: header is required")
    body = json.decode(request.body, type=_Messages)
    misplaced, prompt = _system_and_prompt(body.messages)
    if any(tool.user_location and not tool.user_location.type for tool in body.tools):
        raise ValueError("user_location.type: field required")
    if misplaced:
        raise ValueError("the system instruction is a field of its own, not a message")
    return Parsed(body.model, body.system, prompt, bool(body.tools))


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


def _generate_content(request: Request) -> Parsed:
    body = json.decode(request.body, type=_Generate)
    system, prompt = body.system_instruction.parts[0].text, body.contents[0].parts[0].text
    return Parsed(_model_in(request.url), system, prompt, bool(body.tools))


class _Interact(_Strict):
    model: Text
    input: Text
    system_instruction: str = ""
    tools: list[dict[Literal["type"], Literal["google_search"]]] = []
    generation_config: dict[Literal["max_output_tokens"], Limit] = {}
    store: bool = True


def _interactions(request: Request) -> Parsed:
    body = json.decode(request.body, type=_Interact)
    return Parsed(body.model, body.system_instruction, body.input, bool(body.tools))


class _ConverseTurn(_Strict):
    role: Literal["user"]
    content: tuple[_Part]


class _SystemTool(_Strict, rename="camel"):
    system_tool: dict[Literal["name"], Literal["nova_grounding"]]


class _Converse(_Strict, rename="camel"):
    messages: tuple[_ConverseTurn]
    system: tuple[_Part]
    inference_config: dict[Literal["maxTokens"], Limit] = {}
    tool_config: dict[Literal["tools"], tuple[_SystemTool]] = {}


def _converse(request: Request) -> Parsed:
    body = json.decode(request.body, type=_Converse)
    system, prompt = body.system[0].text, body.messages[0].content[0].text
    return Parsed(_model_in(request.url), system, prompt, bool(body.tool_config))


def _model_in(url: str) -> str:
    if not (named := re.search(r"/models?/([^/:]+)(:generateContent|/converse)$", url)):
        raise ValueError("the path does not name a model")
    return unquote(named[1])


_APIS = {
    "/responses": Api(_responses, replies.responses),
    "/chat/completions": Api(_chat, replies.chat, wants_key=False),
    "/messages": Api(_messages, replies.messages),
    ":generateContent": Api(
        _generate_content, replies.generate_content, key_header="x-goog-api-key"
    ),
    "/interactions": Api(_interactions, replies.interactions, key_header="x-goog-api-key"),
    "/converse": Api(_converse, replies.converse),
}
