import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from sekisho.sandbox.running import sandbox as start_sandbox
from tests.support.caps import MEGABYTES, memory_cap, processor_cap
from tests.support.world import Deployment, World

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """Every property-based test runs under the caps, and so does any test marked `capped`."""
    mark = item.get_closest_marker("capped") or item.get_closest_marker("hypothesis")
    if not mark:
        return (yield)
    st.text().validate()  # Hypothesis takes more than the cap to build its Unicode tables, once
    caps = {"megabytes": MEGABYTES, "seconds": 60} | mark.kwargs
    with memory_cap(caps["megabytes"]), processor_cap(caps["seconds"]):
        return (yield)


@pytest.fixture(scope="session")
def sandbox(tmp_path_factory):
    """A live stack, shared by many tests: use names of your own in it."""
    with start_sandbox(tmp_path_factory.mktemp("sandbox")) as running:
        yield running


@pytest.fixture(scope="session")
def deployment(tmp_path_factory):
    with start_sandbox(tmp_path_factory.mktemp("still"), {"Triggers": "DISABLED"}) as running:
        yield Deployment(running)


@pytest.fixture
def world(deployment):
    """An empty stack in which nothing happens until the test makes it."""
    deployment.wipe()
    return World(deployment)


@pytest.fixture(scope="session")
def sekisho():
    """Runs the command: `sekisho("audit", "--json", on=sandbox)`."""

    def run(*arguments, on=None, status=0):
        environment = {name: value for name, value in os.environ.items() if "SEKISHO" not in name}
        if on:
            environment["SEKISHO_LOCAL"] = str(on.directory)
        command = [sys.executable, "-m", "sekisho", *map(str, arguments)]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def recorded():
    """The folder of real vendors' replies, which is not part of this repository."""
    if not (folder := os.environ.get("SEKISHO_RECORDED")):
        pytest.skip("set SEKISHO_RECORDED to replay recorded replies")
    return Path(folder)
