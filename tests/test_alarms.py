"""Each alarm watches something that can happen, and stays quiet until it does."""

import ast
import json
import operator
import re

from sekisho.core.telemetry import NAMESPACE
from sekisho.feed.breaker import LONGEST_PAUSE_S
from sekisho.sandbox.deploy import PROJECT, read_template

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


def watched_by(alarm):
    """The metric of a plain alarm, or each metric in an alarm's expression."""
    parts = [each["MetricStat"]["Metric"] for each in alarm.get("Metrics", [])[1:]]
    return parts or [alarm]


def test_a_function_that_cannot_start_sets_off_an_alarm():
    """It emits no metric of its own, so AWS must do the counting or the silence must."""
    counted = [
        (metric["MetricName"], metric["Dimensions"][-1]["Value"])
        for alarm in ALARMS.values()
        for metric in watched_by(alarm)
    ]
    apis = {
        each["Properties"]["IntegrationUri"]["Fn::GetAtt"][0]: each["Properties"]["ApiId"]
        for each in RESOURCES.values()
        if each["Type"] == "AWS::ApiGatewayV2::Integration"
    }
    unwatched = [
        name
        for name, each in RESOURCES.items()
        if each["Type"] == "AWS::Serverless::Function"
        and ("Errors", {"Ref": name}) not in counted
        and ("5xx", apis.get(name)) not in counted
        and ("Heartbeat", name.removesuffix("Function").lower()) not in counted
    ]
    assert unwatched == ["GrantFunction"]  # whoever calls it sees the error


def test_a_billing_event_that_keeps_failing_is_late_before_sqs_stops_counting_its_age():
    third_delivery_s = 2 * RESOURCES["BillingQueue"]["Properties"]["VisibilityTimeout"]
    assert ALARMS["BillingQueueAge"]["Threshold"] + 60 < third_delivery_s  # sampled each minute


def test_one_long_outage_of_a_gateway_keeps_its_alarm_on():
    assert ALARMS["SubmitsPaused"]["Period"] > LONGEST_PAUSE_S
