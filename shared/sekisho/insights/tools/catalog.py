"""Every tool, and the one way in to them: arguments, cursor, scope, and only then the source."""

from dataclasses import replace
from typing import Any, NamedTuple

from sekisho.core import jsontext
from sekisho.core.clock import stamp
from sekisho.core.errors import Invalid
from sekisho.insights.scopes import Scope
from sekisho.insights.sources.exchange import Json, SourceError
from sekisho.insights.tools import accounts, ga4, instagram, meta_ads, stories
from sekisho.insights.tools.calls import Call, NotGranted, Tool
from sekisho.insights.tools.cursors import Cursor, seal, unseal
from sekisho.insights.tools.pages import room_beside, with_results_that_fit

MAX_ARGUMENT_BYTES = 16_000

_EMPTY: tuple[object, ...] = (None, "", [], {})

RAW_VALUES = (
    "Returns the source's raw values only: this server makes no totals, ratios, period "
    "comparisons, summaries or model calls. A missing value is unknown, not zero. While "
    "next_cursor is not null there is more: pass it back as cursor."
)

_ALL: list[Tool[Any]] = [
    accounts.LIST_ACCOUNTS,
    instagram.ACCOUNT_INSIGHTS,
    instagram.MEDIA,
    instagram.MEDIA_INSIGHTS,
    stories.STORIES,
    meta_ads.INSIGHTS,
    ga4.REPORT,
    ga4.REALTIME,
    ga4.METADATA,
]
TOOLS = {tool.name: tool for tool in _ALL}


class Answer(NamedTuple):
    content: Json
    failed: bool


def answer(name: str, call: Call, given: Json) -> Answer:
    if not (tool := TOOLS.get(name)):
        return refusal("unknown_tool", "there is no such tool", f"Use one of {', '.join(TOOLS)}.")
    try:
        return _answer(tool, call, given)
    except SourceError as error:
        return Answer({"error": error.failure}, failed=True)
    except NotGranted as error:
        return refusal("not_granted", str(error), error.advice)
    except Invalid as error:
        return refusal("invalid_arguments", str(error), "Correct the arguments and call again.")


def refusal(kind: str, message: str, advice: str) -> Answer:
    return Answer({"error": {"kind": kind, "message": message, "advice": advice}}, failed=True)


def _answer(tool: Tool[Any], call: Call, given: Json) -> Answer:
    arguments, place = _resumed(tool, call.tenant.cursor_key, given)
    parsed = tool.arguments.parse(arguments)
    heading: Json = {}
    if tool.source:
        scope = Scope(tool.source, getattr(parsed, tool.account_argument))
        if not call.tenant.access.allows(scope):
            raise NotGranted(scope)
        heading = {"source": scope.source, tool.account_argument: scope.account}
    remembered = parsed.model_dump(exclude_defaults=True)
    call = replace(call, place=place, room=room_beside(remembered))
    page = with_results_that_fit(call, tool.run(call, parsed))
    cursor = None
    if page.next_place:
        cursor = seal(Cursor(remembered, page.next_place), call.tenant.cursor_key, tool.name)
    heading |= {"answered_at": stamp(call.deadline.clock.now()), "next_cursor": cursor}
    return Answer(heading | page.content, page.failed)


def _resumed(tool: Tool[Any], key: str, given: Json) -> Cursor:
    """The call's arguments, with those that its cursor remembers, and the place to begin."""
    # Some clients fill in every argument, with an empty value for those they do not mean.
    known = tool.arguments.model_fields
    arguments = {
        name: value for name, value in given.items() if name not in known or value not in _EMPTY
    }
    text = arguments.pop("cursor", None)
    if len(written := jsontext.dumps(arguments)) > MAX_ARGUMENT_BYTES:
        raise Invalid(f"the arguments are longer than {MAX_ARGUMENT_BYTES:,} bytes")
    arguments = jsontext.loads(written)  # which refuses deep nesting
    if text is None:
        return Cursor(arguments, {})
    cursor = unseal(str(text).strip(), key, tool.name)
    before = tool.arguments.parse(cursor.arguments)
    now = tool.arguments.parse(cursor.arguments | arguments)
    if changed := [
        name for name, value in now if value != getattr(before, name) and name != "limit"
    ]:
        raise Invalid(f"this cursor is for another {' and '.join(changed)}; start again without it")
    return Cursor(cursor.arguments | arguments, cursor.place)
