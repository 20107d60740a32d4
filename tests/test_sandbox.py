"""`sekisho up`, as a user runs it."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pytest

from sekisho.core.aws import AwsError
from sekisho.core.items import Key
from sekisho.core.writes import Delete
from tests.support.waiting import eventually

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

REAL_LOOKING = {
    "AWS_PROFILE": "no-such-profile",
    "AWS_ACCESS_KEY_ID": "AKIAUSERSOWNKEY00000",
    "AWS_SECRET_ACCESS_KEY": "the-users-own-secret",
    "AWS_REGION": "eu-west-1",
}


def processes_of(endpoint_url):
    """The environments of the emulator at that address, and of its functions."""
    mark = f"GATEWAY_PORT={urlsplit(endpoint_url).port}\0".encode()
    found = []
    for path in Path("/proc").glob("[0-9]*/environ"):
        try:
            found.append(path.read_bytes())
        except OSError:
            continue
    return [environment for environment in found if mark in environment]


def undo_nohup():
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_up_ignores_the_users_credentials_and_leaves_no_process(
    tmp_path, sekisho, monkeypatch, ending
):
    for name, value in REAL_LOOKING.items():
        monkeypatch.setenv(name, value)
    command = [sys.executable, "-m", "sekisho", "up", "--dir", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, preexec_fn=undo_nohup) as up:
        try:
            eventually((tmp_path / "stack.json").exists)
            stack = json.loads((tmp_path / "stack.json").read_text())
            assert httpx.get(f"{stack['api_url']}/v1/billing/usage").status_code == 401
            assert json.loads(sekisho("--local", tmp_path, "audit", "--json").stdout)["ok"]
            running = processes_of(stack["aws_endpoint_url"])
            assert len(running) > 1
            assert not any(b"the-users-own-secret" in environment for environment in running)
        finally:
            os.kill(up.pid, ending)
    eventually(lambda: not processes_of(stack["aws_endpoint_url"]), timeout_s=10)
    if ending != signal.SIGKILL:
        assert (up.returncode, (tmp_path / "stack.json").exists()) == (0, False)
    assert "no sandbox is running" in sekisho("audit", "--local", tmp_path, status=1).stderr


@pytest.mark.parametrize(
    ("setting", "status", "named"),
    [
        ("Tax=10", 2, "a NAME among"),
        ("taxpercent=10%", 2, "sekisho: Parameter 'TaxPercent' must"),
        ("BillingTimeZone=Asia/Tokio", 1, "Asia/Tokio is not a zone"),
        ("BillingTimeZone=America/Argentina", 1, "America/Argentina is not a zone"),
    ],
)
def test_up_refuses_a_mistaken_setting(tmp_path, sekisho, setting, status, named):
    assert named in sekisho("up", "--dir", tmp_path, "--set", setting, status=status).stderr


def test_up_refuses_a_file_as_its_folder(tmp_path, sekisho):
    (tmp_path / "file").touch()
    assert "as a folder" in sekisho("up", "--dir", tmp_path / "file", status=2).stderr


def test_the_demo_refuses_a_mistaken_url_before_it_starts(sekisho):
    refused = sekisho("demo", "--origin", "news.example", status=2)
    assert (refused.stdout, "--origin takes a URL" in refused.stderr) == ("", True)


def test_a_second_sandbox_in_the_same_folder_is_refused(sandbox, sekisho):
    assert "already running" in sekisho("up", "--dir", sandbox.directory, status=1).stderr
    assert (sandbox.directory / "stack.json").exists()


def test_a_command_never_guesses_its_stack(sekisho):
    assert "SEKISHO_LOCAL" in sekisho("audit", status=2).stderr


def test_no_function_may_delete_an_entry(world):
    prefix = f"{world.deployment.stack.name}-"
    for name in world.deployment.resources("AWS::Lambda::Function").values():
        with pytest.raises(AwsError, match="not authorized"):
            world.runtime(name.removeprefix(prefix)).table("ENTRIES_TABLE").write(
                Delete(Key("crw_1"))
            )
