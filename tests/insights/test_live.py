"""The official client and the conformance suite, through the sandbox."""

import asyncio
import json
import subprocess
from types import SimpleNamespace

import httpx
import pytest
from mcp import Client

from tests.support.insights import CAFE, CAFE_SCOPES, SALON, every_call, tool_call
from tests.support.programs import program

SUITES = {"2025": "0.1.16", "2026": "0.2.0-alpha.12"}


@pytest.fixture(scope="module")
def live(sandbox, sekisho, connected_meta):
    sekisho("insights", "grant", "cafe", *CAFE_SCOPES, on=sandbox)
    issued = json.loads(sekisho("insights", "tenant", "cafe", "--json", on=sandbox).stdout)
    sekisho("run", "stories", on=sandbox)
    return SimpleNamespace(meta=connected_meta, **issued)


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
