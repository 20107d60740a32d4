"""The package runs its demo from wherever it is installed."""

import os
import subprocess
import sys

import pytest

from sekisho.sandbox.deploy import PROJECT

pytestmark = [pytest.mark.packaging, pytest.mark.timeout(600)]


def run(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_a_wheel_and_a_git_url_each_run_the_demo_from_another_folder(tmp_path):
    run(sys.executable, "-m", "venv", "environment", cwd=tmp_path)
    pip, sekisho = (tmp_path / "environment" / "bin" / name for name in ("pip", "sekisho"))
    run(pip, "wheel", "--no-deps", PROJECT, cwd=tmp_path)
    (wheel,) = tmp_path.glob("sekisho-*.whl")

    for source in (wheel.as_uri(), f"git+file://localhost{PROJECT}"):
        run(pip, "install", f"sekisho[local] @ {source}", cwd=tmp_path)
        assert "The books balance." in run(sekisho, "demo", cwd=tmp_path)
        run(pip, "uninstall", "--yes", "sekisho", cwd=tmp_path)
