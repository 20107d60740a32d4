"""What `sekisho doctor` checks. No check changes anything that a schedule would not."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from enum import StrEnum
from functools import partial
from typing import NamedTuple

from sekisho.core.aws import call, paged
from sekisho.core.dead_letters import DeadLetters
from sekisho.core.errors import SekishoError
from sekisho.core.jobs import last_successes
from sekisho.core.messages import Reply, Request
from sekisho.core.stack import Stack
from sekisho.ledger.statements import Issuer

_USABLE = {"CREATE_COMPLETE", "UPDATE_COMPLETE", "UPDATE_ROLLBACK_COMPLETE"}
_JOB_STALE_AFTER = timedelta(hours=3)
_ENOUGH_CONCURRENCY = 100
_NO_SITE = "doctor.invalid"


class Grade(StrEnum):
    OK = "ok"
    WARN = "warn"
    FAIL = "fail"


class Finding(NamedTuple):
    check: str
    grade: Grade
    advice: str


class Checkup:
    """Each check returns what is wrong and what to do about it, or ""."""

    def __init__(self, stack: Stack) -> None:
        self._stack = stack
        self._runtime = stack.runtime("close")

    def findings(self) -> list[Finding]:
        with ThreadPoolExecutor(8) as pool:
            return list(pool.map(lambda check: _examine(*check), self._checks()))

    def _checks(self) -> Iterator[tuple[str, Grade, Callable[[], str]]]:
        yield "the stack is deployed", Grade.FAIL, self._deployed
        yield "schedules and consumers are on", Grade.FAIL, self._triggers
        yield "the API accepts the operator's token", Grade.FAIL, self._api
        yield "the dashboard is served", Grade.FAIL, self._dashboard
        yield "the edge reaches the proxy", Grade.FAIL, self._edge
        yield "the MCP server hides unknown tenants", Grade.FAIL, self._mcp
        for function in self._stack.consumers():
            yield f"the {function} function starts", Grade.FAIL, partial(self._starts, function)
        for job in self._stack.jobs:
            yield f"the {job} job runs", Grade.FAIL, partial(self._runs, job)
        yield "no dead letters", Grade.FAIL, self._dead_letters
        yield "invoices name their issuer", Grade.WARN, self._issuer
        if not self._stack.is_local:  # the emulator evaluates no alarm and has no quota
            yield "loopback is refused", Grade.FAIL, self._loopback
            yield "no alarm is firing", Grade.FAIL, self._alarms
            yield "alarms reach someone", Grade.WARN, self._subscribers
            yield "the account has enough concurrency", Grade.WARN, self._concurrency

    def _deployed(self) -> str:
        status = self._stack.description["StackStatus"]
        return "" if status in _USABLE else f"it is {status}; read its events in CloudFormation"

    def _triggers(self) -> str:
        on = self._stack.parameters["Triggers"] == "ENABLED"
        return "" if on else "nothing is pulled or billed; deploy with Triggers=ENABLED"

    def _api(self) -> str:
        headers = {"Authorization": f"Bearer {self._stack.operator_token}"}
        return _expect(200, self._get("ApiUrl", "/v1/statements?limit=1", headers), "api")

    def _dashboard(self) -> str:
        return _expect(200, self._get("ApiUrl", "/", {}), "api")

    def _edge(self) -> str:
        reply = self._get("EdgeUrl", f"/{_NO_SITE}/", {"X-HackII-API-Key": "hk_live_doctor"})
        return _expect(404, reply, "proxy")

    def _mcp(self) -> str:
        return _expect(404, self._get("ApiUrl", "/t/doctor/mcp", {}), "mcp")

    def _starts(self, function: str) -> str:
        self._stack.invoke(function, {"Records": []})
        return ""

    def _runs(self, job: str) -> str:
        if not (succeeded := last_successes(self._runtime).get(job)):
            self._stack.invoke(job, {"manual": True})
        elif self._runtime.clock.now() - datetime.fromisoformat(succeeded) > _JOB_STALE_AFTER:
            return f"its last success was at {succeeded}; `sekisho run {job}` shows the error"
        return ""

    def _dead_letters(self) -> str:
        counts = DeadLetters(self._stack).counts().items()
        return "; ".join(
            f"{n} to see with `sekisho dead-letters show {name}`" for name, n in counts if n
        )

    def _issuer(self) -> str:
        issuer = Issuer.of(self._runtime)
        complete = issuer.name and issuer.registration_number
        return (
            "" if complete else "a qualified invoice needs IssuerName and IssuerRegistrationNumber"
        )

    def _loopback(self) -> str:
        allowed = self._runtime.settings.flag("ALLOW_LOOPBACK")
        return "deploy with AllowLoopback=false at once" if allowed else ""

    def _alarms(self) -> str:
        ours = set(self._stack.resources("AWS::CloudWatch::Alarm").values())
        firing = paged(
            self._stack.aws("cloudwatch"), "describe_alarms", "MetricAlarms", StateValue="ALARM"
        )
        names = ", ".join(sorted(ours & {alarm["AlarmName"] for alarm in firing}))
        return names and f"see docs/runbook.md for {names}"

    def _subscribers(self) -> str:
        topic = self._stack.outputs["AlarmTopic"]
        found = paged(
            self._stack.aws("sns"), "list_subscriptions_by_topic", "Subscriptions", TopicArn=topic
        )
        confirmed = any(each["SubscriptionArn"].startswith("arn:") for each in found)
        return "" if confirmed else "set AlarmEmail, and confirm the mail that SNS sends"

    def _concurrency(self) -> str:
        quota = call(self._stack.aws("lambda"), "get_account_settings")["AccountLimit"][
            "ConcurrentExecutions"
        ]
        if quota >= _ENOUGH_CONCURRENCY:
            return ""
        return f"all functions share {quota}, which will throttle crawlers; ask AWS for more"

    def _get(self, output: str, path: str, headers: dict[str, str]) -> Reply:
        request = Request("GET", self._stack.outputs[output] + path, headers)
        return self._runtime.http.send(request, timeout_s=35)


def _examine(name: str, if_wrong: Grade, check: Callable[[], str]) -> Finding:
    try:
        advice = check()
    except SekishoError as error:
        advice = str(error)
    return Finding(name, if_wrong if advice else Grade.OK, advice)


def _expect(status: int, reply: Reply, function: str) -> str:
    if reply.status == status:
        return ""
    said = reply.body[:120].decode(errors="replace")
    return f"it answered {reply.status} {said!r}, not {status}; read the log of {function}"
