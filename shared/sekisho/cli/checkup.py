"""What `sekisho doctor` checks. No check changes anything that a schedule would not."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from enum import StrEnum
from functools import partial
from itertools import takewhile
from typing import Any, NamedTuple

from sekisho.core.aws import call, paged
from sekisho.core.dead_letters import DeadLetters
from sekisho.core.errors import SekishoError
from sekisho.core.jobs import last_successes
from sekisho.core.messages import Request
from sekisho.core.stack import Stack
from sekisho.ledger.statements import Issuer

_DEPLOYED = {"CREATE_COMPLETE", "UPDATE_COMPLETE", "IMPORT_COMPLETE"}
_RUNNING_THE_PREVIOUS_VERSION = "UPDATE_ROLLBACK_COMPLETE"
_BEGUN = {"CREATE_IN_PROGRESS", "UPDATE_IN_PROGRESS", "DELETE_IN_PROGRESS"}
_JOB_STALE_AFTER = timedelta(hours=3)
_ENOUGH_CONCURRENCY = 100
_NO_SUCH_SITE = "doctor.invalid"


class Grade(StrEnum):
    OK = "ok"
    WARN = "warn"
    FAIL = "fail"


class Finding(NamedTuple):
    check: str
    grade: Grade
    advice: str


class Check(NamedTuple):
    """`problem` returns what is wrong and what to do about it, or ""."""

    name: str
    problem: Callable[[], str]
    if_wrong: Grade = Grade.FAIL

    def run(self) -> Finding:
        try:
            advice = self.problem()
        except SekishoError as error:
            advice = str(error)
        return Finding(self.name, self.if_wrong if advice else Grade.OK, advice)


def examine(stack: Stack) -> list[Finding]:
    """A stack that is not running has only that finding: every other check would fail with it."""
    rolled_back = stack.description["StackStatus"] == _RUNNING_THE_PREVIOUS_VERSION
    deployment = Check(
        "the last deployment succeeded",
        partial(_deployment_problem, stack),
        Grade.WARN if rolled_back else Grade.FAIL,
    ).run()
    if deployment.grade is Grade.FAIL:
        return [deployment]
    with ThreadPoolExecutor(8) as pool:
        return [deployment, *pool.map(Check.run, _RunningStack(stack).checks())]


def _deployment_problem(stack: Stack) -> str:
    if (status := stack.description["StackStatus"]) in _DEPLOYED:
        return ""
    cause = _first_failure(stack) or "nothing has failed so far"
    if status == "ROLLBACK_COMPLETE":  # CloudFormation will not update such a stack
        return f"the stack is {status}; {cause}; `sam delete` it before you deploy again"
    return f"the stack is {status}; {cause}"


def _first_failure(stack: Stack) -> str:
    """Of the latest deployment. Later failures are usually just what that one cancelled."""

    def is_its_start(event: dict[str, Any]) -> bool:
        return event["LogicalResourceId"] == stack.name and event["ResourceStatus"] in _BEGUN

    newest_first = paged(
        stack.aws("cloudformation"), "describe_stack_events", "StackEvents", StackName=stack.name
    )
    failures = [
        f"{event['LogicalResourceId']} failed: {event.get('ResourceStatusReason')}"
        for event in takewhile(lambda event: not is_its_start(event), newest_first)
        if event["ResourceStatus"].endswith("FAILED")
    ]
    return failures[-1] if failures else ""


class _RunningStack:
    def __init__(self, stack: Stack) -> None:
        self._stack = stack
        self._runtime = stack.runtime("close")
        self._paused = stack.parameters["Triggers"] == "DISABLED"
        self._mappings = [
            self._call("lambda", "get_event_source_mapping", UUID=each)
            for each in stack.resources("AWS::Lambda::EventSourceMapping").values()
        ]

    def checks(self) -> Iterator[Check]:
        yield Check("schedules and queue consumers are on", self._triggers)
        yield Check("the API accepts the operator's token", self._api)
        yield Check("the dashboard is served", self._dashboard)
        yield Check("the edge reaches the proxy", self._edge)
        yield Check("the MCP server hides unknown tenants", self._mcp)
        for function in sorted(set(map(self._consumer, self._mappings))):
            yield Check(f"the {function} function starts", partial(self._starts, function))
        if not self._paused:  # checking a job can run it
            for job in self._stack.jobs:
                yield Check(f"the {job} job runs", partial(self._runs, job))
        yield Check("there are no dead letters", self._dead_letters)
        yield Check("invoices name their issuer", self._issuer, Grade.WARN)
        if not self._stack.is_local:  # the emulator evaluates no alarm and has no quota
            yield Check("no alarm is firing", self._alarms)
            yield Check("alarms reach someone", self._subscribers, Grade.WARN)
            yield Check("the account has enough concurrency", self._concurrency, Grade.WARN)

    def _triggers(self) -> str:
        if self._paused:
            return "nothing is pulled or billed; deploy with Triggers=ENABLED"
        off = [
            f"the schedule {name}"
            for name in self._stack.resources("AWS::Scheduler::Schedule").values()
            if self._call("scheduler", "get_schedule", Name=name)["State"] == "DISABLED"
        ] + [
            f"the trigger {mapping['UUID']} of the {self._consumer(mapping)} function"
            for mapping in self._mappings
            if mapping["State"] == "Disabled"
        ]
        return f"enable {' and '.join(off)}, which a deployment will not do" if off else ""

    def _api(self) -> str:
        url = f"{self._stack.outputs['ApiUrl']}/v1/statements?limit=1"
        token = {"Authorization": f"Bearer {self._stack.operator_token}"}
        return self._answers(200, Request("GET", url, token), "api")

    def _dashboard(self) -> str:
        return self._answers(200, Request("GET", f"{self._stack.outputs['ApiUrl']}/"), "api")

    def _edge(self) -> str:
        url = f"{self._stack.outputs['EdgeUrl']}/{_NO_SUCH_SITE}/"
        key = {"X-HackII-API-Key": "hk_live_doctor"}
        return self._answers(404, Request("GET", url, key), "proxy")

    def _mcp(self) -> str:
        url = f"{self._stack.outputs['ApiUrl']}/t/doctor/mcp"
        return self._answers(404, Request("GET", url), "mcp")

    def _starts(self, function: str) -> str:
        self._stack.invoke(function, {"Records": []})
        return ""

    def _runs(self, job: str) -> str:
        """A success from before the function last changed proves nothing, so the job is run."""
        succeeded = last_successes(self._runtime).get(job)
        changed_at = datetime.fromisoformat(self._stack.configuration(job)["LastModified"])
        if not succeeded or datetime.fromisoformat(succeeded) < changed_at:
            self._stack.invoke(job, {"manual": True})
        elif self._runtime.clock.now() - datetime.fromisoformat(succeeded) > _JOB_STALE_AFTER:
            return f"its last success was at {succeeded}; `sekisho run {job}` shows the error"
        return ""

    def _dead_letters(self) -> str:
        counts = DeadLetters(self._stack).counts()
        return "; ".join(
            f"{count:,} to see with `sekisho dead-letters show {queue}`"
            for queue, count in counts.items()
            if count
        )

    def _issuer(self) -> str:
        issuer = Issuer.of(self._runtime)
        if not (issuer.name and issuer.registration_number):
            return "a qualified invoice needs IssuerName and IssuerRegistrationNumber"
        # CloudFormation reads Japanese back as question marks, and its console then saves those.
        if "??" in issuer.name + issuer.payment_details:
            return "question marks have replaced some of the text; deploy it from samconfig.toml"
        return ""

    def _alarms(self) -> str:
        ours = set(self._stack.resources("AWS::CloudWatch::Alarm").values())
        firing = paged(
            self._stack.aws("cloudwatch"), "describe_alarms", "MetricAlarms", StateValue="ALARM"
        )
        names = ours & {alarm["AlarmName"] for alarm in firing}
        return f"see docs/runbook.md for {', '.join(sorted(names))}" if names else ""

    def _subscribers(self) -> str:
        topic = self._stack.outputs["AlarmTopic"]
        found = paged(
            self._stack.aws("sns"), "list_subscriptions_by_topic", "Subscriptions", TopicArn=topic
        )
        confirmed = any(each["SubscriptionArn"].startswith("arn:") for each in found)
        return "" if confirmed else "set AlarmEmail, and confirm the mail that SNS sends"

    def _concurrency(self) -> str:
        limits = self._call("lambda", "get_account_settings")["AccountLimit"]
        if (shared := limits["UnreservedConcurrentExecutions"]) >= _ENOUGH_CONCURRENCY:
            return ""
        return f"all functions share {shared}, which will throttle crawlers; ask AWS for more"

    def _answers(self, status: int, request: Request, function: str) -> str:
        reply = self._runtime.http.send(request, timeout_s=35)
        if reply.status == status:
            return ""
        said = reply.body[:120].decode(errors="replace")
        logs = f"sam logs --stack-name {self._stack.name} --name {function.title()}Function"
        return f"it answered {reply.status} {said!r}, not {status}; see `{logs}`"

    def _consumer(self, mapping: dict[str, Any]) -> str:
        return str(mapping["FunctionArn"].rpartition(f":{self._stack.name}-")[2])

    def _call(self, service: str, operation: str, **request: str) -> Any:
        return call(self._stack.aws(service), operation, **request)
