"""Alarms, the doctor, the status and dead letters."""

import ast
import json
import operator
import re

import pytest

from sekisho.core.errors import Unavailable
from sekisho.core.queue import Queue
from sekisho.core.telemetry import NAMESPACE
from sekisho.sandbox.deploy import PROJECT, read_template
from tests.support.waiting import eventually

RESOURCES = read_template()["Resources"]
ALARMS = {
    name.removesuffix("Alarm"): resource["Properties"]
    for name, resource in RESOURCES.items()
    if resource["Type"] == "AWS::CloudWatch::Alarm"
}
OURS = {name: alarm for name, alarm in ALARMS.items() if alarm.get("Namespace") == NAMESPACE}
BREACHES = {
    "GreaterThanOrEqualToThreshold": operator.ge,
    "LessThanOrEqualToThreshold": operator.le,
    "LessThanThreshold": operator.lt,
}


def counted_in_the_source():
    """Each `telemetry.count("Name", ...)`, with the names of its dimensions."""
    found = set()
    for path in PROJECT.glob("shared/sekisho/**/*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Call) and ast.unparse(node.func).endswith("telemetry.count"):
                dimensions = frozenset({"Stack", *(keyword.arg for keyword in node.keywords)})
                found.add((ast.literal_eval(node.args[0]), dimensions))
    return found


def values_for(alarm, world):
    """What CloudWatch would extract for this alarm from the log."""
    stack = world.deployment.stack.name
    wanted = {each["Name"]: each["Value"] for each in alarm["Dimensions"]} | {"Stack": stack}
    return [
        value
        for line in world.telemetry.metric_lines()
        for declared in line["_aws"]["CloudWatchMetrics"]
        if declared["Namespace"] == alarm["Namespace"]
        and alarm["MetricName"] in [metric["Name"] for metric in declared["Metrics"]]
        and wanted in [{name: line[name] for name in names} for names in declared["Dimensions"]]
        for value in line[alarm["MetricName"]]
    ]


def test_every_alarm_and_graph_watches_a_metric_that_the_code_emits():
    watched = {
        (alarm["MetricName"], frozenset(each["Name"] for each in alarm["Dimensions"]))
        for alarm in OURS.values()
    }
    board = json.loads(RESOURCES["OperationsDashboard"]["Properties"]["DashboardBody"]["Fn::Sub"])
    graphed = {
        (metric[1], frozenset(metric[2::2]))
        for widget in board["widgets"]
        for metric in widget["properties"]["metrics"]
        if metric[0] == NAMESPACE
    }
    assert watched | graphed == counted_in_the_source()


def test_an_idle_stack_is_quiet_and_a_silent_job_is_not(world):
    jobs = world.deployment.stack.jobs
    for job in jobs:
        world.invoke(job)
    for name, alarm in OURS.items():
        values, breaches = values_for(alarm, world), BREACHES[alarm["ComparisonOperator"]]
        assert values or alarm["TreatMissingData"] == "notBreaching", name
        assert not any(breaches(value, alarm["Threshold"]) for value in values), name
    assert all(OURS[f"{job.title()}Heartbeat"]["TreatMissingData"] == "breaching" for job in jobs)
    assert not world.web.requests


def test_every_scheduled_function_is_a_job_and_every_dead_letter_queue_has_an_alarm(deployment):
    scheduled = {
        name.removesuffix("FunctionSchedule").lower()
        for name in deployment.resources("AWS::Scheduler::Schedule")
    }
    assert scheduled == set(deployment.stack.jobs)
    assert {name for name in RESOURCES if name.endswith("DeadLetters")} <= ALARMS.keys()


def test_the_runbook_has_an_entry_for_every_alarm():
    headings = re.findall(r"^### (.*)", (PROJECT / "docs/runbook.md").read_text(), re.MULTILINE)
    assert set(", ".join(headings).split(", ")) == ALARMS.keys()


def graded(sekisho, sandbox, status):
    findings = json.loads(sekisho("doctor", "--json", on=sandbox, status=status).stdout)
    return {each["check"]: each["grade"] for each in findings if each["grade"] != "ok"}


def test_the_doctor_passes_a_sound_stack_and_status_then_knows_every_job(sandbox, sekisho):
    assert graded(sekisho, sandbox, 0) == {"invoices name their issuer": "warn"}
    status = json.loads(sekisho("status", "--json", on=sandbox).stdout)
    assert all(status["jobs"].values())
    assert set(status["dead_letters"].values()) == {0}


@pytest.fixture
def broken_meter(deployment):
    client, name = deployment.stack.aws("lambda"), deployment.stack.function_name("meter")
    client.update_function_configuration(FunctionName=name, Handler="handler.missing")
    yield
    client.update_function_configuration(FunctionName=name, Handler="handler.handler")


def test_the_doctor_names_what_is_broken(world, broken_meter, sekisho):
    assert graded(sekisho, world.deployment.sandbox, 1) == {
        "schedules and consumers are on": "fail",
        "the meter function starts": "fail",
        "invoices name their issuer": "warn",
    }


def test_a_dead_letter_is_shown_and_sent_back_to_its_own_queue(deployment, sekisho):
    sqs, urls = deployment.stack.aws("sqs"), deployment.resources("AWS::SQS::Queue")
    source, dead = Queue(sqs, urls["GeminiLane"]), Queue(sqs, urls["LaneDeadLetters"])
    source.send([{"task": "関所"}])

    def fail_once():
        for message in source.receive(1, wait_s=0):
            source.postpone(message, 0)
        return dead.depth()

    eventually(fail_once)
    shown = sekisho("dead-letters", "show", "lane", "--json", on=deployment.sandbox)
    assert [json.loads(each["body"]) for each in json.loads(shown.stdout)] == [{"task": "関所"}]

    sekisho("dead-letters", "redrive", "Lane", on=deployment.sandbox)
    (message,) = source.receive(1, wait_s=0)
    source.delete([message])
    assert (json.loads(message.body), dead.depth()) == ({"task": "関所"}, 0)


def test_a_missing_aws_profile_is_named_without_a_traceback(sekisho, monkeypatch):
    monkeypatch.setenv("AWS_PROFILE", "no-such-profile")
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:0")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    said = sekisho("status", "--stack", "any", status=1).stderr
    assert said == "sekisho: The config profile (no-such-profile) could not be found\n"


def test_a_misspelt_time_zone_is_named(world):
    world.settings["BILLING_TIME_ZONE"] = "Asia/Tokio"
    with pytest.raises(Unavailable, match="BillingTimeZone Asia/Tokio"):
        world.invoke("close")
