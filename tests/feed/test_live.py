"""The command line against a live stack, with real queues and real sockets."""

import json
import subprocess
import sys
import tomllib
from itertools import takewhile
from urllib.request import Request, urlopen

import pytest

from sekisho.feed.partner import Partner
from sekisho.feed.queues import Queues
from sekisho.feed.status import find_tasks
from sekisho.feed.task import TaskRef
from sekisho.ledger.parties import Parties
from sekisho.sandbox.deploy import PROJECT
from sekisho.sandbox.samples.gateways import SAMPLE_TOKEN, Mishap, SampleGateway
from sekisho.sandbox.samples.provider import SampleProvider
from sekisho.sandbox.serving import serve
from tests.support.feed import offer, settings
from tests.support.waiting import eventually


def test_an_operator_runs_a_partner_from_adding_to_removing(sandbox, sekisho, tmp_path):
    gateway, provider = SampleGateway(), SampleProvider(delay_s=0.3, api_key="operator-key")
    runtime = sandbox.stack.runtime("executor")

    def feed(*arguments):
        return json.loads(sekisho("feed", *arguments, "--json", on=sandbox).stdout)

    def states():
        return {task.task_id: task.state for task in find_tasks(runtime, "live")}

    with serve(gateway) as gateway_url, serve(provider) as provider_url:
        file = tmp_path / "live.toml"
        file.write_text(
            f'name = "live"\ngateway_url = "{gateway_url}/v1"\ngateway_token = "{SAMPLE_TOKEN}"\n'
            'fee_jpy = 2.5\n[models.chatgpt]\nplatform = "openai"\nmodel = "gpt-6-luna"\n'
            f'base_url = "{provider_url}/v1"\n'
        )
        (caution,) = feed("add", file)["cautions"]
        store_key = ["-m", *caution.rpartition(": ")[2].split(), "--local", sandbox.directory]
        subprocess.run([sys.executable, *store_key], input=b"operator-key\n", check=True)

        gateway.script("doubted", Mishap.KEEP_THEN_HANG_UP)
        gateway.offer(offer("doubted"))
        for _ in range(5):
            gateway.offer(offer("repeated"))
            sandbox.stack.invoke("poller", {"manual": True})
            Queues(runtime).to_executors([TaskRef("live", "repeated", "openai")] * 3)
            Queues(runtime).call_courier("live")
        eventually(lambda: states() == {"repeated": "acked", "doubted": "in_doubt"})

        assert [
            t["task_id"] for t in feed("tasks", "--partner", "live", "--state", "in-doubt")
        ] == ["doubted"]
        (resolution,) = feed("resolve", "live", "doubted", "--delivered")["resolutions"]
        assert resolution["by"].startswith("arn:aws:")
        assert sandbox.stack.invoke("sweeper", {})["errors"] == 0
        listed = feed("tasks", "--partner", "live")
        assert [(t["fee_jpy"], bool(t["billed_at"])) for t in listed] == [(2.5, True)] * 2
        assert sorted(provider.prompts) == ["doubted", "repeated"]
        assert len(gateway.results) == 2
        assert "balance" in sekisho("audit", on=sandbox).stdout

        assert Parties(runtime).account_for(feed("token", "live")["token"]) == "partner:live"
        assert feed("remove", "live")["unfinished"] == 0


def test_check_needs_no_stack_and_fails_on_a_mistake(sekisho, tmp_path):
    (tmp_path / "p.toml").write_text('name = "acme"')
    assert (
        "gateway_url: is missing" in sekisho("feed", "check", tmp_path / "p.toml", status=2).stderr
    )


@pytest.mark.parametrize(
    ("command", "status", "cause"),
    [
        ("tasks --partner nobody", 1, "there is no partner 'nobody'"),
        ("resolve nobody t1 --drop", 1, "there is no partner 'nobody'"),
        ("remove nobody", 1, "there is no partner 'nobody'"),
        ("key openai --base-url ai.example/v1", 2, "--base-url: must be a URL"),
    ],
)
def test_a_mistyped_name_or_address_is_an_error(sandbox, sekisho, command, status, cause):
    assert cause in sekisho("feed", *command.split(), on=sandbox, status=status).stderr


def test_deleting_a_key_names_the_address_that_it_was_for(sandbox, sekisho):
    command = ("feed", "key", "openai", "--delete", "--base-url", "https://ai.example/v1")
    assert "key for https://ai.example/v1 is deleted" in sekisho(*command, on=sandbox).stdout


def test_the_sample_platform_answers_at_the_address_that_it_prints():
    script = [sys.executable, PROJECT / "examples/partners/sample_platform.py"]
    with subprocess.Popen(script, stdout=subprocess.PIPE, text=True) as platform:
        try:
            printed = tomllib.loads("".join(takewhile(str.strip, platform.stdout)))
            model = Partner.model_validate(settings(**printed)).models["chatgpt"]
            body = json.dumps({"model": model.model, "input": "Tea?"}).encode()
            headers = {"Authorization": f"Bearer {model.api_key}"}
            with urlopen(Request(model.route.url("/responses"), body, headers)) as reply:
                assert b"sample answer" in reply.read()
        finally:
            platform.terminate()
