"""The doctor, the status, jobs run by hand and dead letters."""

import json
import os
from contextlib import contextmanager

import pytest

from sekisho.core.errors import Unavailable
from sekisho.core.queue import Queue
from sekisho.core.stack import LOCAL_REGION, Stack
from tests.support.waiting import eventually

NO_ISSUER = {"invoices name their issuer": "warn"}
ROLLED_BACK = "ROLLBACK_COMPLETE"


def complaints(sekisho, *where, on=None, status):
    findings = json.loads(sekisho("doctor", "--json", *where, on=on, status=status).stdout)
    return {each["check"]: each for each in findings if each["grade"] != "ok"}


def grades(found):
    return {check: each["grade"] for check, each in found.items()}


@contextmanager
def changed(stack, function, **configuration):
    client, name = stack.aws("lambda"), stack.function_name(function)
    before = {field: stack.configuration(function)[field] for field in configuration}
    client.update_function_configuration(FunctionName=name, **configuration)
    try:
        yield
    finally:
        client.update_function_configuration(FunctionName=name, **before)


@pytest.fixture
def as_if_on_aws(sandbox, monkeypatch):
    """Makes `--stack` reach the sandbox's emulator."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in {
        "AWS_ENDPOINT_URL": sandbox.aws_endpoint_url,
        "AWS_DEFAULT_REGION": LOCAL_REGION,
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
    }.items():
        monkeypatch.setenv(name, value)


def test_the_doctor_passes_a_sound_stack_and_status_then_knows_every_job(sandbox, sekisho):
    assert grades(complaints(sekisho, on=sandbox, status=0)) == NO_ISSUER
    status = json.loads(sekisho("status", "--json", on=sandbox).stdout)
    assert all(status["jobs"].values())
    assert set(status["dead_letters"].values()) == {0}


def test_the_doctor_names_a_broken_consumer_and_runs_no_job_of_a_paused_stack(world, sekisho):
    paused = world.deployment.sandbox
    with changed(paused.stack, "meter", Handler="handler.missing"):
        found = complaints(sekisho, on=paused, status=1)
    assert grades(found) == NO_ISSUER | {
        "schedules and queue consumers are on": "fail",
        "the meter function starts": "fail",
    }
    assert not any(json.loads(sekisho("status", "--json", on=paused).stdout)["jobs"].values())


def test_the_doctor_sees_what_broke_or_was_switched_off_a_moment_ago(sandbox, sekisho):
    stack = sandbox.stack
    stack.invoke("directories", {})
    mapping = stack.resources("AWS::Lambda::EventSourceMapping")["ExportMapping"]
    stack.aws("lambda").update_event_source_mapping(UUID=mapping, Enabled=False)
    garbled = stack.configuration("close")["Environment"]["Variables"] | {
        "ISSUER_NAME": "??????",
        "ISSUER_REGISTRATION_NUMBER": "T1234567890123",
    }
    with (
        changed(stack, "directories", Handler="handler.missing"),
        changed(stack, "close", Environment={"Variables": garbled}),
    ):
        found = complaints(sekisho, on=sandbox, status=1)
    stack.aws("lambda").update_event_source_mapping(UUID=mapping, Enabled=True)

    assert "of the export function" in found["schedules and queue consumers are on"]["advice"]
    assert found["the directories job runs"]["grade"] == "fail"
    assert "question marks" in found["invoices name their issuer"]["advice"]


def test_on_aws_the_doctor_also_checks_the_alarms(sandbox, as_if_on_aws, sekisho):
    alarm = f"{sandbox.stack.name}-TasksInDoubt"
    cloudwatch = sandbox.stack.aws("cloudwatch")
    cloudwatch.set_alarm_state(AlarmName=alarm, StateValue="ALARM", StateReason="a test")
    found = complaints(sekisho, "--stack", sandbox.stack.name, status=1)
    assert alarm in found["no alarm is firing"]["advice"]
    assert found["alarms reach someone"]["grade"] == "warn"
    assert "the account has enough concurrency" not in found


def test_the_doctor_names_the_resource_that_failed_a_deployment(sandbox, as_if_on_aws, sekisho):
    cloudformation = sandbox.stack.aws("cloudformation")
    unresolved = {"DisplayName": "{{resolve:secretsmanager:missing}}"}
    resources = {"Topic": {"Type": "AWS::SNS::Topic", "Properties": unresolved}}
    cloudformation.create_stack(
        StackName="failed", TemplateBody=json.dumps({"Resources": resources})
    )
    eventually(lambda: Stack("failed", sandbox.stack.aws).description["StackStatus"] == ROLLED_BACK)
    (finding,) = complaints(sekisho, "--stack", "failed", status=1).values()
    assert "Topic failed: Dynamic reference" in finding["advice"]
    assert "sam delete" in finding["advice"]


def test_a_job_run_by_hand_reports_in_words(world, sekisho):
    said = sekisho("run", " Stories", on=world.deployment.sandbox).stdout.splitlines()
    assert said[0] == "The stories job has finished."
    assert {"  accounts: 0", "  failed accounts: none"} <= set(said)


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
