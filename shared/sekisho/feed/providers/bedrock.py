"""Amazon Bedrock's Converse API."""

from typing import Any
from urllib.parse import quote

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.session import Session
from msgspec import Struct, field

from sekisho.core.messages import Reply, Request
from sekisho.feed.providers import faults
from sekisho.feed.providers.answers import Question, Reference, Usage
from sekisho.feed.providers.calls import Call, Count, Reading, answer_passages, parsed, post
from sekisho.feed.providers.faults import Fault
from sekisho.feed.providers.routes import Route

# A cross-region inference profile can be called only from within its own geography. By the
# profile's prefix: how that geography's regions begin, and which to call from outside it.
_GEOGRAPHIES: dict[str, tuple[str | tuple[str, ...], str]] = {
    "us": ("us-", "us-east-1"),
    "eu": ("eu-", "eu-central-1"),
    "apac": ("ap-", "ap-northeast-1"),
    "au": (("ap-southeast-2", "ap-southeast-4"), "ap-southeast-2"),
    "jp": (("ap-northeast-1", "ap-northeast-3"), "ap-northeast-1"),
}


def region_for(model: str, own_region: str) -> str:
    if model.startswith("arn:") and model.count(":") >= 5:
        return model.split(":")[3] or own_region
    within, default = _GEOGRAPHIES.get(model.partition(".")[0], ("", own_region))
    return own_region if own_region.startswith(within) else default


def call(route: Route, question: Question, country: str) -> Call:
    limit = route.max_output_tokens
    grounding = {"tools": [{"systemTool": {"name": "nova_grounding"}}]}
    fields = {
        "system": [{"text": question.instruction()}],
        "messages": [{"role": "user", "content": [{"text": question.prompt}]}],
        "inferenceConfig": {"maxTokens": limit} if limit else None,
        "toolConfig": grounding if route.searches else None,
    }
    return Call(post(route, f"/model/{quote(route.model, safe='')}/converse", fields), _read)


def signed(request: Request, region: str, session: Session) -> Request:
    """With the function's own role."""
    draft = AWSRequest(request.method, request.url, dict(request.headers), request.body)
    if not (credentials := session.get_credentials()):
        raise faults.bad_setup("has neither a key nor a role")
    SigV4Auth(credentials.get_frozen_credentials(), "bedrock", region).add_auth(draft)
    return Request(request.method, request.url, draft.headers.items(), request.body)


class _Web(Struct):
    url: str = ""
    domain: str = ""


class _Location(Struct):
    web: _Web = field(default_factory=_Web)


class _Citation(Struct):
    title: str = ""
    location: _Location = field(default_factory=_Location)


class _Text(Struct):
    text: str = ""


class _Cited(Struct):
    content: list[_Text] = []
    citations: list[_Citation] = []


class _Result(Struct):
    status: str = ""


class _Block(Struct, rename="camel"):
    text: str = ""
    citations_content: _Cited = field(default_factory=_Cited)
    tool_use: Any = None
    tool_result: _Result | None = None


class _Message(Struct):
    content: list[_Block] = []


class _Output(Struct):
    message: _Message = field(default_factory=_Message)


class _Tokens(Struct, rename="camel"):
    input_tokens: Count = 0
    output_tokens: Count = 0
    cache_read_input_tokens: Count = 0
    cache_write_input_tokens: Count = 0


class _Response(Struct, rename="camel"):
    stop_reason: str
    output: _Output = field(default_factory=_Output)
    usage: _Tokens = field(default_factory=_Tokens)


def _read(reply: Reply) -> Reading:
    response = parsed(reply, _Response)
    blocks, tokens = response.output.message.content, response.usage
    text, cited = _answer(blocks)
    results = [block.tool_result for block in blocks if block.tool_result]
    usage = Usage(
        tokens.input_tokens + tokens.cache_read_input_tokens + tokens.cache_write_input_tokens,
        tokens.output_tokens,
        tokens.cache_read_input_tokens,
        sum(result.status != "error" for result in results),
    )
    return Reading(text, cited, usage, "", _fault(response.stop_reason, results, text))


def _answer(blocks: list[_Block]) -> tuple[str, list[Reference]]:
    passages = answer_passages(
        blocks,
        is_text=lambda block: not (block.tool_use or block.tool_result),
        cites=lambda block: block.citations_content.citations,
    )
    texts = ("".join(map(_text, passage)) for passage in passages)
    cited = [
        Reference(citation.location.web.url, citation.title or citation.location.web.domain)
        for passage in passages
        for block in passage
        for citation in block.citations_content.citations
    ]
    return "\n\n".join(filter(None, texts)), cited


def _text(block: _Block) -> str:
    return block.text + "".join(each.text for each in block.citations_content.content)


def _fault(stop_reason: str, results: list[_Result], text: str) -> Fault | None:
    if stop_reason in ("guardrail_intervened", "content_filtered", "refusal"):
        return faults.refused(stop_reason)
    if stop_reason not in ("end_turn", "stop_sequence"):
        return faults.unfinished(stop_reason, text)
    return faults.search_failed() if {each.status for each in results} == {"error"} else None
