"""Webhooks through the deployed functions and queue, to real servers on loopback."""

import json
import os
import subprocess
import sys
import threading
from datetime import UTC, datetime
from pathlib import Path

import pytest
from standardwebhooks import Webhook

from sekisho.core.ids import new_id
from sekisho.core.messages import Reply
from sekisho.sandbox.serving import serve
from tests.support.accounts import bill
from tests.support.api import Api
from tests.support.programs import program
from tests.support.waiting import eventually

EXAMPLES = Path(__file__).parents[2] / "examples"


def publisher(sandbox, url):
    """The secret of a new site's webhook, and a function that bills crawls of the site."""
    api = Api.in_sandbox(sandbox)
    site = api.site(f"{new_id('w')[2:]}.example")
    secret = api.put("/sites/me/webhook", site["owner_token"], {"url": url})["secret"]

    def crawls(count):
        numbers = [new_id("live") for _ in range(count)]
        bill(sandbox.stack.runtime("api"), site, numbers, at=datetime.now(UTC).isoformat())

    return secret, crawls


@pytest.fixture(scope="module")
def delivery(sandbox):
    received = []
    with serve(lambda request: received.append(request) or Reply(204)) as url:
        secret, crawls = publisher(sandbox, url)
        crawls(1)
        (request,) = eventually(lambda: received)
    return secret, request


def test_the_standard_webhooks_library_accepts_a_real_delivery(delivery):
    secret, request = delivery

    assert Webhook(secret).verify(request.body, dict(request.headers))["event"] == "crawl.billed"


@pytest.mark.parametrize("example", ["verify_webhook.py", "verify-webhook.mjs"])
def test_an_example_accepts_a_real_delivery_and_refuses_an_altered_one(delivery, example, tmp_path):
    secret, request = delivery
    python = example.endswith(".py")
    interpreter = sys.executable if python else program("node", "install Node.js 20 or later")

    def verdict(body=request.body, headers=()):
        (tmp_path / "headers.json").write_text(json.dumps(dict([*request.headers, *headers])))
        (tmp_path / "body.json").write_bytes(body)
        done = subprocess.run(
            [interpreter, EXAMPLES / example, "headers.json", "body.json"],
            cwd=tmp_path,
            env=os.environ | {"WEBHOOK_SECRET": secret},
            capture_output=True,
        )
        return done.returncode, json.loads(done.stdout)

    long_ago = datetime.fromtimestamp(1000, UTC)
    signature = Webhook(secret).sign(request.header("webhook-id"), long_ago, request.body.decode())
    stale = [("webhook-timestamp", "1000"), ("webhook-signature", signature)]
    assert verdict() == (0, {"standard": True, "hackii": True})
    assert verdict(body=request.body + b" ") == (1, {"standard": False, "hackii": False})
    assert verdict(headers=stale) == (1, {"standard": False, "hackii": True})


def test_an_endpoint_that_hangs_does_not_hold_up_another_publisher(sandbox):
    hanging, released, prompt = [], threading.Event(), []

    def hang(request):
        hanging.append(request)
        released.wait(60)
        return Reply(200)

    with serve(hang) as slow_url, serve(lambda r: prompt.append(r) or Reply(200)) as prompt_url:
        (_, slow_crawls), (_, prompt_crawls) = (
            publisher(sandbox, u) for u in (slow_url, prompt_url)
        )
        slow_crawls(1)
        eventually(lambda: hanging)
        for _ in range(12):
            slow_crawls(1)
        prompt_crawls(1)
        try:
            eventually(lambda: prompt)
            assert len(hanging) == 1
        finally:
            released.set()
        eventually(lambda: len({each.header("webhook-id") for each in hanging}) == 13, 100)
    assert len(hanging) == 13  # so the first had not timed out when the other was served
