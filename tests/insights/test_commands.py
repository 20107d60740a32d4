"""What the operator runs, through the sandbox."""

import json

import pytest

from sekisho.core.aws import AwsError, call
from sekisho.core.stack import Stack, local_clients
from sekisho.insights.administration import Administration
from tests.support.insights import CAFE_SCOPES, SALON_SCOPES


def test_sources_with_no_credential_are_named_and_are_no_fault(world, sekisho):
    done = sekisho("insights", "accounts", on=world.deployment.sandbox)

    assert "No account" in done.stdout and "no ga4 credential is stored" in done.stderr


def test_accounts_are_listed_as_the_scopes_to_grant(sandbox, sekisho, connected_meta):
    listed = json.loads(sekisho("insights", "accounts", "--json", on=sandbox).stdout)

    names = dict.fromkeys(CAFE_SCOPES, "cafe") | dict.fromkeys(SALON_SCOPES, "salon")
    assert {each["scope"]: each["name"] for each in listed} == names


@pytest.mark.parametrize(("secret", "cause"), [("token", "REDACTED"), ("app_secret", "proof")])
def test_a_refused_credential_fails_the_listing_and_hides_no_other_source(
    sandbox, sekisho, connected_meta, monkeypatch, secret, cause
):
    monkeypatch.setattr(connected_meta, secret, "another")

    done = sekisho("insights", "accounts", on=sandbox, status=1)

    assert cause in done.stderr and CAFE_SCOPES[2] in done.stdout


def test_a_grant_to_a_name_with_no_url_says_so(sandbox, sekisho):
    Administration(sandbox.stack).issue_url("bakery")

    right, misspelt = (
        sekisho("insights", "grant", name, "ga4:1", on=sandbox).stdout
        for name in ("bakery", "bakry")
    )

    assert "no URL" not in right and "bakry has no URL yet" in misspelt


def test_the_writer_policy_adds_grants_and_can_do_nothing_else(sandbox):
    iam, stack = sandbox.stack.aws("iam"), sandbox.stack
    iam.create_user(UserName="onboarding")
    iam.attach_user_policy(UserName="onboarding", PolicyArn=stack.outputs["GrantWriterPolicy"])
    key = iam.create_access_key(UserName="onboarding")["AccessKey"]
    writer = local_clients(sandbox.aws_endpoint_url, key["AccessKeyId"], key["SecretAccessKey"])

    for scope in ("ga4:1", "ga4:2"):
        Administration(Stack(stack.name, writer)).grant("newcomer", [scope])

    table = stack.resources("AWS::DynamoDB::Table")["GrantsTable"]
    item = stack.aws("dynamodb").scan(TableName=table)["Items"][0]
    keys = {"pk": item["pk"], "sk": item["sk"]}
    for operation, request in {
        "scan": {},
        "query": {
            "KeyConditionExpression": "pk = :pk",
            "ExpressionAttributeValues": {":pk": item["pk"]},
        },
        "get_item": {"Key": keys},
        "put_item": {"Item": item},
        "update_item": {"Key": keys, "UpdateExpression": "REMOVE scopes"},
        "delete_item": {"Key": keys},
    }.items():
        with pytest.raises(AwsError, match="AccessDenied"):
            call(writer("dynamodb"), operation, TableName=table, **request)
    with pytest.raises(AwsError, match="AccessDenied"):
        Stack(stack.name, writer).invoke("stories", {})
    granted = Administration(stack).grants.tenant("newcomer").access.granted()
    assert list(map(str, granted)) == ["ga4:1", "ga4:2"]


def test_revoking_says_what_is_left(sandbox, sekisho):
    Administration(sandbox.stack).grant("analyst", ["ga4:*"])

    said = sekisho("insights", "revoke", "analyst", "ga4:7", on=sandbox).stdout
    listed = json.loads(sekisho("insights", "tenants", "--json", on=sandbox).stdout)

    assert "It now sees: ga4:* except ga4:7" in said
    assert {
        "tenant": "analyst",
        "has_url": False,
        "scopes": ["ga4:*"],
        "except": ["ga4:7"],
    } in listed


@pytest.mark.parametrize(
    ("source", "content", "base_url", "cause"),
    [
        ("meta", '{"access_token": "EAAsecret"}', "", "app_secret"),
        (
            "meta",
            '{"access_token": "EAAsecret", "app_secret": "s"}',
            "http://meta.example",
            "https",
        ),
        ("meta", '{"access_token": "a", "app_secret": "b", "expires_on": "EAAsecret"}', "", "date"),
        (
            "meta",
            '{"access_token": "a", "app_secret": "b", "expires_on": 20270301}',
            "",
            "expires_on",
        ),
        ("meta", "EAAsecret", "", "access_token"),
        ("ga4", '{"installed": {"client_secret": "EAAsecret"}}', "", "service account's JSON key"),
        ("ga4", '{"client_email": "a@b.example", "private_key": "EAAsecret"}', "", "RSA"),
    ],
)
def test_a_bad_credential_is_refused_without_being_shown(
    sekisho, tmp_path, source, content, base_url, cause
):
    (file := tmp_path / "credentials.json").write_text(content)

    done = sekisho(
        "insights", "source", source, "--credentials", file, "--base-url", base_url, status=2
    )

    assert cause in done.stderr and "EAAsecret" not in done.stderr
