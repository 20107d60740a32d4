"""The command, the official client and the conformance suite, through the sandbox."""

import asyncio
import json
import subprocess
from types import SimpleNamespace

import httpx
import pytest
from mcp import Client

from sekisho.core.aws import AwsError, call
from sekisho.core.clock import Clock
from sekisho.core.stack import Stack, local_clients
from sekisho.insights.administration import Administration
from sekisho.sandbox.samples.ga4 import SampleGa4
from sekisho.sandbox.samples.meta import SampleMeta
from sekisho.sandbox.serving import serve
from tests.support.insights import CAFE, CAFE_SCOPES, SALON, every_call, stock, tool_call
from tests.support.programs import program

SUITES = {"2025": "0.1.16", "2026": "0.2.0-alpha.12"}


@pytest.fixture(scope="module")
def live(sandbox, sekisho, tmp_path_factory):
    meta, ga4 = SampleMeta(Clock()), SampleGa4(Clock())
    with serve(meta) as meta.url, serve(ga4) as ga4.url:
        stock(meta, ga4)
        for name, sample in (("meta", meta), ("ga4", ga4)):
            file = tmp_path_factory.mktemp(name) / "credentials.json"
            file.write_bytes(b"\xef\xbb\xbf" + sample.credentials())
            sekisho(
                "insights",
                "source",
                name,
                "--credentials",
                file,
                "--base-url",
                sample.url,
                on=sandbox,
            )
        sekisho("insights", "grant", "cafe", *CAFE_SCOPES, on=sandbox)
        issued = json.loads(sekisho("insights", "tenant", "cafe", "--json", on=sandbox).stdout)
        sekisho("run", "stories", on=sandbox)
        yield SimpleNamespace(meta=meta, **issued)
    for name in ("meta", "ga4"):
        sandbox.stack.runtime("mcp").vault.delete(f"insights/{name}")


@pytest.mark.parametrize(("mode", "version"), [("auto", "2026-07-28"), ("legacy", "2025-11-25")])
def test_the_official_client_calls_every_tool_again_and_again(live, mode, version):
    calls = every_call(live.meta)

    async def session():
        async with Client(live.url, mode=mode) as client:
            assert client.protocol_version == version
            assert [tool.name for tool in (await client.list_tools()).tools] == list(calls)
            results = [await client.call_tool(*each) for each in list(calls.items()) * 3]
            return results, await client.call_tool("instagram_media", {"account_id": SALON})

    results, refusal = asyncio.run(session())

    assert [each.content[0].text for each in results if each.is_error] == []
    assert "本日のおすすめ" in results[2].content[0].text
    assert refusal.is_error


def test_a_storys_file_is_fetched_by_its_link_with_the_key_as_a_bearer_token(live):
    asked = tool_call("instagram_stories", {"account_id": CAFE})
    headers = {"Authorization": f"Bearer {live.bearer_token}"}
    result = httpx.post(live.bearer_url, json=asked, headers=headers).json()["result"]

    (story,) = json.loads(result["content"][0]["text"])["stories"]

    assert (
        httpx.get(story["files"]["media"]["url"]).content
        == httpx.get(story["fields"]["media_url"]).content
    )
    assert httpx.post(live.bearer_url, json=asked).status_code == 404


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


@pytest.mark.parametrize(
    ("generation", "scenario"),
    [
        *(
            ("2025", name)
            for name in ("server-initialize", "ping", "tools-list", "dns-rebinding-protection")
        ),
        *(("2026", name) for name in ("tools-list", "caching", "http-header-validation")),
        *(("2026", name) for name in ("dns-rebinding-protection", "server-stateless")),
    ],
)
def test_conformance(live, tmp_path, generation, scenario):
    package = f"@modelcontextprotocol/conformance@{SUITES[generation]}"
    suite = program(f"conformance_{generation}", f"with Node 22, npm install {package}")
    version = ["--spec-version", "2026-07-28"] if generation == "2026" else []
    command = [suite, "server", "--url", live.url, "--scenario", scenario, "-o", tmp_path, *version]

    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)

    reports = list(tmp_path.rglob("checks.json"))
    assert reports, done.stdout + done.stderr
    checks = json.loads(reports[0].read_text())
    # Two checks need a fixture tool by this name, which only the suite's own server has.
    failed = [each for each in checks if each["status"] == "FAILURE"]
    assert [each for each in failed if "test_missing_capability" not in json.dumps(each)] == []
    assert any(each["status"] == "SUCCESS" for each in checks)
