"""Asking one question. This is the only layer that retries or falls back."""

import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import count
from operator import add
from typing import TypeAlias

from msgspec.structs import replace

from sekisho.core.clock import Deadline
from sekisho.core.messages import Request
from sekisho.core.outbound import HttpError, NoReply
from sekisho.core.runtime import Runtime
from sekisho.feed.providers import (
    anthropic,
    bedrock,
    chat,
    error_replies,
    faults,
    gemini,
    responses,
)
from sekisho.feed.providers.answers import Answer, ErrorCode, Failure, Question, Usage
from sekisho.feed.providers.calls import Call, Reading
from sekisho.feed.providers.costs import cost_micro_usd
from sekisho.feed.providers.faults import Fault, Remedy
from sekisho.feed.providers.references import distinct
from sekisho.feed.providers.routes import Platform, Route

BeforeCall: TypeAlias = Callable[[Platform, Deadline], bool]

MAX_TRIES = 3
MAX_RESUMPTIONS = 3
_FALLBACK_SHARE = 0.4  # of the time, kept back so that a stalled primary leaves some
_SHORTEST_CALL_S = 1
_MAX_REPLY_BYTES = 8 * 2**20

_ADAPTERS = {
    Platform.OPENAI: responses.openai,
    Platform.ANTHROPIC: anthropic.call,
    Platform.GEMINI: gemini.call,
    Platform.PERPLEXITY: responses.perplexity,
    Platform.XAI: responses.xai,
    Platform.DEEPSEEK: chat.call,
    Platform.BEDROCK: bedrock.call,
    Platform.OPENAI_COMPATIBLE: chat.call,
}


class Providers:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def ask(
        self,
        routes: Sequence[Route],
        question: Question,
        deadline: Deadline,
        before_call: BeforeCall,
    ) -> Answer | Failure:
        """`routes` are the primary and any fallback.

        `before_call` precedes every request. It may wait, and returns False to forbid the request.
        """
        inquiry = _Inquiry(self._runtime, question, before_call)
        telemetry, causes = self._runtime.telemetry, []
        for index, route in enumerate(routes):
            if index:
                telemetry.count("ProviderFallbacks")
            kept_s = deadline.remaining_s * _FALLBACK_SHARE if index + 1 < len(routes) else 0
            try:
                answer = inquiry.answer(self._with_aws_region(route), deadline.sooner_by(kept_s))
            except Fault as fault:
                code = fault.code
                causes.append(f"{route.platform} {fault.what}")
                telemetry.warning("no answer", model=route.model, cause=causes[-1])
                if fault.remedy is Remedy.FIX_SETUP:
                    telemetry.count("ProviderAccountProblems")
                if fault.remedy not in (Remedy.RETRY, Remedy.FALLBACK):
                    break
            else:
                return replace(answer, route_index=index)
        return Failure(code, "; then ".join(causes), inquiry.calls, inquiry.cost_micro_usd)

    def _with_aws_region(self, route: Route) -> Route:
        if route.platform != Platform.BEDROCK or route.aws_region:
            return route
        own_region = self._runtime.aws.session.get_config_variable("region")
        return replace(route, aws_region=bedrock.region_for(route.model, own_region))


@dataclass
class _Inquiry:
    """One question's calls, and what they have cost so far. Its methods raise `Fault`."""

    runtime: Runtime
    question: Question
    before_call: BeforeCall
    calls: int = 0
    usages: list[Usage] = field(default_factory=list)
    cost_micro_usd: int | None = 0

    def answer(self, route: Route, deadline: Deadline) -> Answer:
        if route.needs_key and not route.api_key:
            raise faults.bad_setup("has no API key set")
        reading = self._with_or_without_location(route, deadline)
        if _is_blank(reading.text):
            raise Fault(ErrorCode.EMPTY_ANSWER, "gave an empty answer")
        return Answer(
            text=reading.text,
            references=distinct(reading.references),
            usage=reduce(add, self.usages),
            model_used=reading.model or route.model,
            platform=route.platform,
            cost_micro_usd=self.cost_micro_usd,
        )

    def _with_or_without_location(self, route: Route, deadline: Deadline) -> Reading:
        """A search tool may refuse a valid country. The instruction still names it."""
        adapter, country = _ADAPTERS[route.platform], self.question.market.region
        located = adapter(route, self.question, country)
        try:
            return self._with_resumptions(route, located, deadline)
        except Fault as fault:
            anywhere = adapter(route, self.question, "")
            if fault.remedy is not Remedy.DROP_LOCATION or anywhere.request == located.request:
                raise
        self.runtime.telemetry.warning(
            "search refused a country", model=route.model, country=country
        )
        return self._with_resumptions(route, anywhere, deadline)

    def _with_resumptions(self, route: Route, call: Call, deadline: Deadline) -> Reading:
        for _ in range(1 + MAX_RESUMPTIONS):
            reading = self._with_retries(route, call, deadline)
            if not reading.resumption:
                return reading
            call = reading.resumption
        raise Fault(
            ErrorCode.PROVIDER_ERROR, f"was still paused after {MAX_RESUMPTIONS} resumptions"
        )

    def _with_retries(self, route: Route, call: Call, deadline: Deadline) -> Reading:
        clock, tries = self.runtime.clock, count(1)
        while True:
            try:
                return self._once(route, call, deadline)
            except Fault as fault:
                tried = next(tries)
                wait_s = max(fault.wait_s or 0, clock.backoff(tried - 1, first_s=1, longest_s=8))
                in_time = wait_s + _SHORTEST_CALL_S <= deadline.remaining_s
                if fault.remedy is not Remedy.RETRY or tried == MAX_TRIES or not in_time:
                    raise
                clock.sleep(wait_s)

    def _once(self, route: Route, call: Call, deadline: Deadline) -> Reading:
        start_by = deadline.sooner_by(_SHORTEST_CALL_S)
        if start_by.passed or not self.before_call(route.platform, start_by) or deadline.passed:
            raise Fault(ErrorCode.PROVIDER_TIMEOUT, "could not be asked in time", Remedy.FALLBACK)
        request = self._authorised(route, call.request)
        self.calls += 1
        try:
            reply = self.runtime.http.send(
                request, timeout_s=deadline.remaining_s, max_bytes=_MAX_REPLY_BYTES
            )
        except HttpError as error:
            if isinstance(error, NoReply):  # the platform may have done the work, and charged
                self.cost_micro_usd = None
            raise faults.of_transport(error) from None
        if not reply.ok:
            raise error_replies.fault_of(reply, self.runtime.clock.time())
        try:
            reading = call.read(reply)
        except Fault:  # it says nothing of its tokens, and may have been charged
            self.cost_micro_usd = None
            raise
        self._record(route, reading)
        if reading.fault:
            raise reading.fault
        return reading

    def _authorised(self, route: Route, request: Request) -> Request:
        if not route.api_key:
            if route.platform == Platform.BEDROCK:
                return bedrock.signed(request, route.aws_region, self.runtime.aws.session)
            return request
        if route.platform == Platform.GEMINI:
            credential = ("x-goog-api-key", route.api_key)
        else:
            credential = ("Authorization", f"Bearer {route.api_key}")
        return Request(request.method, request.url, [*request.headers, credential], request.body)

    def _record(self, route: Route, reading: Reading) -> None:
        self.usages.append(reading.usage)
        cost = cost_micro_usd(route, reading.model or route.model, reading.usage)
        so_far = self.cost_micro_usd
        self.cost_micro_usd = None if cost is None or so_far is None else so_far + cost


def _is_blank(text: str) -> bool:
    """Zero-width spaces and control characters say nothing either."""
    return all(unicodedata.category(each) in ("Zs", "Zl", "Zp", "Cc", "Cf") for each in text)
