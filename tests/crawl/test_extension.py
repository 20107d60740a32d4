"""The proxy under AWS's own runtime client and runtime emulator, which has the Extensions API."""

import json
import os
import platform
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import pytest

from sekisho.core.messages import Request
from sekisho.core.outbound import HttpError
from sekisho.ledger.books import Books
from sekisho.sandbox.deploy import PROJECT
from sekisho.sandbox.samples.site import sample_site
from sekisho.sandbox.serving import HangUp, free_port, serve
from tests.support.crawl import add_key, add_site
from tests.support.programs import program
from tests.support.waiting import eventually


def emulator_path():
    if sys.platform != "linux":
        pytest.skip("AWS's runtime emulator runs only on Linux")
    sam = Path(program("sam", "pip install aws-sam-cli, in an environment of its own")).resolve()
    machine = "x86_64" if platform.machine() == "x86_64" else "arm64"
    return next(sam.parent.parent.rglob(f"aws-lambda-rie-{machine}"))


class Instance:
    """One proxy. Its calls to the runtime API are watched, and those to SQS wait at a gate."""

    def __init__(self, sandbox, parts, log_path):
        self.operator = sandbox.stack.runtime("proxy")
        self.replies, self.at_gate, self.gate = [], threading.Event(), threading.Event()
        self.killed = False
        self._aws, self._api, self._front = sandbox.aws_endpoint_url, free_port(), free_port()
        watched = parts.enter_context(serve(self._runtime_api)).removeprefix("http://")
        variables = self.operator.settings.variables | {
            "PATH": os.environ["PATH"],
            "PYTHONPATH": str(PROJECT / "shared"),
            "AWS_ENDPOINT_URL": self._aws,
            "AWS_ENDPOINT_URL_SQS": parts.enter_context(serve(self._sqs)),
            "AWS_DEFAULT_REGION": sandbox.stack.aws("sqs").meta.region_name,
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        self._pid_path = log_path.with_suffix(".pid")
        bootstrap = log_path.with_suffix(".sh")
        bootstrap.write_text(
            f'#!/bin/sh\necho $$ > "{self._pid_path}"\nexport AWS_LAMBDA_RUNTIME_API={watched}\n'
            f'exec "{sys.executable}" -m awslambdaric handler.handler\n'
        )
        bootstrap.chmod(0o700)
        command = [emulator_path(), "--runtime-interface-emulator-address"]
        command += [f"127.0.0.1:{self._front}", "--runtime-api-address", f"127.0.0.1:{self._api}"]
        self._emulator = subprocess.Popen(
            [*command, bootstrap],
            cwd=PROJECT / "functions/proxy",
            env=variables,
            stdout=parts.enter_context(log_path.open("wb")),
            stderr=subprocess.STDOUT,
        )
        parts.callback(self.kill)

    def invoke(self, event):
        url = f"http://127.0.0.1:{self._front}/2015-03-31/functions/function/invocations"
        with httpx.Client(transport=httpx.HTTPTransport(retries=6), timeout=60) as client:
            return client.post(url, json=event).json()

    def kill(self):
        if not self.killed:
            self.killed = True
            self._emulator.kill()
            with suppress(FileNotFoundError, ProcessLookupError):
                os.kill(int(self._pid_path.read_text()), signal.SIGKILL)
            self._emulator.wait()
            self.gate.set()

    def _runtime_api(self, request):
        if request.target.endswith("/response"):
            self.replies.append(request.json())
        return self._relay(request, f"http://127.0.0.1:{self._api}")

    def _sqs(self, request):
        self.at_gate.set()
        self.gate.wait(60)
        return self._relay(request, self._aws)

    def _relay(self, request, base):
        if not self.killed:
            headers = [pair for pair in request.headers if pair[0].lower() != "transfer-encoding"]
            with suppress(HttpError):
                onward = Request(request.method, base + request.target, headers, request.body)
                return self.operator.http.send(onward, timeout_s=120)
        raise HangUp


@pytest.fixture
def instance(sandbox, tmp_path):
    with ExitStack() as parts:
        instance = Instance(sandbox, parts, tmp_path / "proxy.log")
        domain = f"{tmp_path.name.replace('_', '-')}.example"
        add_site(instance.operator, domain, parts.enter_context(serve(sample_site)))
        instance.event = json.loads((PROJECT / "events/proxy/own-domain.json").read_text())
        instance.event["headers"] |= {
            "x-sekisho-secret": instance.operator.settings.text("EDGE_SECRET"),
            "x-sekisho-host": domain,
            "x-sekisho-visit": domain,
            "x-hackii-api-key": add_key(instance.operator, free_tier_limit=0)[1],
        }
        instance.invocation = parts.enter_context(ThreadPoolExecutor()).submit(
            instance.invoke, instance.event
        )
        parts.callback(instance.kill)
        assert instance.at_gate.wait(30), (tmp_path / "proxy.log").read_text()
        # The send is held up, so only a proxy that does not wait for it can have replied.
        (reply,) = eventually(lambda: instance.replies, 5)
        assert reply["headers"]["x-hackii-charge-status"] == "billable"
        crawl_id = reply["headers"]["x-hackii-crawl-id"]
        instance.posted = lambda: Books(instance.operator).find([crawl_id])
        yield instance


def test_the_event_is_sent_after_the_reply_and_the_instance_then_serves_on(instance):
    assert not instance.posted()
    instance.gate.set()

    assert instance.invocation.result()["statusCode"] == 200
    eventually(instance.posted)
    assert instance.invoke(instance.event | {"headers": {}})["statusCode"] == 403
    assert instance.invoke(instance.event)["statusCode"] == 200


def test_a_proxy_killed_between_reply_and_send_loses_no_charge(
    instance, sandbox, sekisho, tmp_path
):
    instance.kill()

    # Lambda would have carried the process's output to CloudWatch Logs.
    logs, now_ms = sandbox.stack.aws("logs"), int(time.time() * 1000)
    group = sandbox.stack.runtime("reconcile").settings.text("PROXY_LOG_GROUP")
    lines = filter(None, (tmp_path / "proxy.log").read_text().splitlines())
    logs.create_log_stream(logGroupName=group, logStreamName="killed")
    events = [{"timestamp": now_ms, "message": line} for line in lines]
    logs.put_log_events(logGroupName=group, logStreamName="killed", logEvents=events)
    assert not instance.posted()

    sekisho("run", "reconcile", on=sandbox)

    (posted,) = instance.posted().values()
    assert posted.entry.terms.price_micro_yen == 1_200_000
