"""The MCP endpoint: one stateless server behind every tenant's URL."""

import re
from collections.abc import Awaitable, Callable
from functools import cache, partial
from typing import Any, TypeVar

import mcp_types as types
from mangum import Mangum
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import TransportSecuritySettings

from sekisho.core import jsontext
from sekisho.core.clock import Deadline
from sekisho.core.entry import Event
from sekisho.core.errors import Unavailable
from sekisho.core.runtime import Runtime
from sekisho.insights.grants import URL_KEY, Grants
from sekisho.insights.sources.connections import Connections
from sekisho.insights.stories.archive import Archive
from sekisho.insights.tools.calls import Call
from sekisho.insights.tools.catalog import RAW_VALUES, TOOLS, answer, refusal

Result = TypeVar("Result")

MAX_REQUEST_BYTES = 256 * 1024

_PATH = re.compile(r"(?:/t(?:/([^/]+))?)?/mcp/?")
_TO_REPLY_S = 2
_CALLS_AT_ONCE = 8  # GA4 allows a property ten

# API Gateway has matched the host already. A browser's page must be a client's, or a local tool's.
_SECURITY = TransportSecuritySettings(
    validate_host=False,
    allowed_origins=[
        *(f"https://{host}" for host in ("claude.ai", "claude.com", "chatgpt.com")),
        *(f"http://{host}:*" for host in ("localhost", "127.0.0.1")),
    ],
)


class Endpoint:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._grants = Grants(runtime)
        self._archive = cache(partial(Archive, runtime))  # most calls never need its S3 client
        self._sources = Connections(runtime, runtime.threads(_CALLS_AT_ONCE))
        self._credentials_edition = 0
        self._server: Server[Any] = Server(
            "sekisho",
            version="1",
            title="Sekisho insights",
            instructions=f"Instagram, Meta Ads and GA4. Begin with list_accounts. {RAW_VALUES}",
            get_tool_input_schema=_input_schema,
            on_list_tools=_list_tools,
            on_call_tool=self._call_tool,
            # Clients and the conformance suite ask for these whatever a server declares.
            on_list_prompts=_always(types.ListPromptsResult(prompts=[])),
            on_list_resources=_always(types.ListResourcesResult(resources=[])),
            on_list_resource_templates=_always(
                types.ListResourceTemplatesResult(resource_templates=[])
            ),
        )

    def __call__(self, event: Event, deadline: Deadline) -> dict[str, Any]:
        try:
            tenant, edition = self._grants.admit(_key(event))
        except Unavailable as error:
            self._runtime.telemetry.warning("grants are unreadable", cause=str(error))
            self._runtime.telemetry.count("McpFaults")
            return _http_error(503, "Access cannot be checked just now. Try again shortly.")
        if not tenant:
            return _http_error(404, "Not Found")  # a 401 would start Claude on OAuth
        if edition != self._credentials_edition:
            self._sources = Connections(self._runtime, self._sources.pool)
            self._credentials_edition = edition
        # It goes where Lambda's context would, and reaches `_call_tool` as `aws.context`.
        call: Any = Call(tenant, self._sources, self._archive, deadline.sooner_by(_TO_REPLY_S))
        reply = Mangum(self._serve, lifespan="off")(_without_path(event), call)
        reply.setdefault("headers", {})["cache-control"] = "no-store"
        return reply

    async def _serve(self, scope: Any, receive: Any, send: Any) -> None:
        manager = StreamableHTTPSessionManager(  # one can run only once
            self._server,
            json_response=True,
            stateless=True,
            security_settings=_SECURITY,
            max_request_body_size=MAX_REQUEST_BYTES,
        )
        async with manager.run():
            await manager.handle_request(scope, receive, send)

    async def _call_tool(
        self, context: ServerRequestContext[Any, Any], asked: types.CallToolRequestParams
    ) -> types.CallToolResult:
        request: Any = context.request
        call: Call = request.scope["aws.context"]
        try:
            content, failed = answer(asked.name, call, asked.arguments or {})
            text = jsontext.dumps(content)
        except Exception:  # the SDK would send the exception's text to the client
            telemetry = self._runtime.telemetry
            telemetry.exception("a tool failed", tool=asked.name, tenant=call.tenant.name)
            telemetry.count("McpFaults")
            advice = "Try again. If it goes on, tell the operator."
            content, failed = refusal("server_fault", "this server failed", advice)
            text = jsontext.dumps(content)
        # Text alone: structured content would double the size, and pass fractions through floats.
        return types.CallToolResult(
            content=[types.TextContent(text=text.decode())], is_error=failed
        )


def _always(result: Result) -> Callable[[object, object], Awaitable[Result]]:
    async def handle(_context: object, _parameters: object) -> Result:
        return result

    return handle


async def _list_tools(_context: object, _parameters: object) -> types.ListToolsResult:
    return types.ListToolsResult(tools=[_described(name) for name in TOOLS])


def _input_schema(name: str) -> dict[str, Any] | None:
    """Without this the SDK would list every tool to check the headers of one call."""
    return _described(name).input_schema if name in TOOLS else None


@cache
def _described(name: str) -> types.Tool:
    tool = TOOLS[name]
    return types.Tool(
        name=name,
        title=tool.title,
        description=f"{tool.description} {RAW_VALUES}",
        input_schema=tool.arguments.model_json_schema(),
        annotations=types.ToolAnnotations(read_only_hint=True, open_world_hint=True),
    )


def _key(event: Event) -> str:
    """The key in the path. Where the path has none, the bearer token: the key or the whole URL."""
    if not (path := _PATH.fullmatch(event.get("rawPath", ""))):
        return ""
    scheme, _, token = event.get("headers", {}).get("authorization", "").partition(" ")
    bearer = URL_KEY.search(token) if scheme.lower() == "bearer" else None
    return path[1] or (bearer[0] if bearer else "")


def _without_path(event: Event) -> Event:
    """Mangum logs the path, and the path is the secret."""
    context = event["requestContext"]
    return event | {"requestContext": context | {"http": context["http"] | {"path": "/"}}}


def _http_error(status: int, message: str) -> dict[str, Any]:
    return {
        "statusCode": status,
        "headers": {"content-type": "application/json", "cache-control": "no-store"},
        "body": jsontext.dumps({"message": message}).decode(),
    }
