"""The real SAM CLI builds the project and deploys it to the emulator."""

import json
import os
import platform
import re
import subprocess
import time
from pathlib import Path

import pytest
from samtranslator.yaml_helper import yaml_parse

from sekisho.core.stack import LOCAL_REGION, Stack, local_clients
from sekisho.sandbox.deploy import PROJECT
from sekisho.sandbox.emulator import emulator
from tests.support.programs import program

pytestmark = [pytest.mark.packaging, pytest.mark.timeout(600)]

LAMBDA_LIMIT_BYTES = 250 * 2**20
THIS_MACHINE = "x86_64" if platform.machine() == "x86_64" else "arm64"


@pytest.fixture(scope="module")
def python():
    return program("python3.13", "sam build needs the runtime's own Python")


@pytest.fixture(scope="module")
def sam(python, tmp_path_factory):
    path = program("sam", "install aws-sam-cli in an environment of its own")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
    inherited.pop("PYTHONPATH", None)
    settings = tmp_path_factory.mktemp("sam")  # in which it has just asked PyPI for a newer version
    (settings / "metadata.json").write_text(json.dumps({"lastVersionCheck": time.time()}))

    def run(*arguments, endpoint_url="http://127.0.0.1:0"):
        environment = inherited | {
            "PATH": f"{Path(python).parent}{os.pathsep}{os.environ['PATH']}",
            "AWS_ENDPOINT_URL": endpoint_url,
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
            "AWS_DEFAULT_REGION": LOCAL_REGION,
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_EC2_METADATA_DISABLED": "true",
            "SAM_CLI_TELEMETRY": "0",
            "SAM_CLI_POLL_DELAY": "0.5",
            "__SAM_CLI_APP_DIR": str(settings),
        }
        command = [path, *map(str, arguments)]
        done = subprocess.run(command, cwd=PROJECT, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    return run


@pytest.fixture(scope="module")
def build(sam, tmp_path_factory):
    folders = {}

    def built(architecture):
        if architecture not in folders:
            folder = folders[architecture] = tmp_path_factory.mktemp(architecture)
            sam(
                "build",
                "--build-dir",
                folder,
                "--parameter-overrides",
                f"Architecture={architecture}",
            )
        return folders[architecture]

    return built


def artifacts(folder):
    """Each distinct function's folder, and the layer's."""
    resources = yaml_parse((folder / "template.yaml").read_text())["Resources"]
    uris = {each.get("Properties", {}).get("CodeUri") for each in resources.values()} - {None}
    assert len(uris) >= len(list(PROJECT.glob("functions/*/handler.py")))
    return [folder / uri for uri in sorted(uris)], folder / "SharedLayer" / "python"


def size(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def test_each_function_with_its_layer_fits_in_lambda(build, python):
    functions, layer = artifacts(build("arm64"))
    subprocess.run([python, "-m", "compileall", "-q", layer], check=True)  # as `make build` does
    assert list(layer.rglob("*aarch64*.so"))
    assert max(map(size, functions)) + size(layer) < LAMBDA_LIMIT_BYTES


@pytest.mark.skipif(platform.system() != "Linux", reason="the artifacts hold Linux libraries")
def test_every_handler_imports_from_its_artifact_alone(build, python, tmp_path):
    functions, layer = artifacts(build(THIS_MACHINE))
    for function in functions:
        paths = json.dumps([str(function), str(layer)])
        script = f"import sys; sys.path[:0] = {paths}; from handler import handler"
        command = [python, "-I", "-S", "-X", f"pycache_prefix={tmp_path}", "-c", script]
        done = subprocess.run(command, env={}, capture_output=True, text=True)
        assert done.returncode == 0, f"{function.name}: {done.stderr}"


@pytest.mark.parametrize(("configuration", "reserves"), [("dev", "false"), ("prod", "true")])
def test_sam_deploys_each_configuration(sam, build, tmp_path, configuration, reserves):
    with emulator(tmp_path / "emulator.log") as endpoint_url:
        sam(
            *("deploy", "--template-file", build("arm64") / "template.yaml"),
            *("--config-file", PROJECT / "samconfig.toml", "--config-env", configuration),
            "--no-confirm-changeset",
            endpoint_url=endpoint_url,
        )
        stack = Stack(f"sekisho-{configuration}", local_clients(endpoint_url))
        assert stack.parameters["ReserveConcurrency"] == reserves
        assert stack.description["StackStatus"] == "CREATE_COMPLETE"
        functions = stack.resources("AWS::Lambda::Function")
        assert len(functions) == len(list(PROJECT.glob("functions/*/handler.py")))


def test_the_manuals_parameters_reach_the_stack_whole(sam, build, tmp_path):
    manual = (PROJECT / "docs/deploying.md").read_text("utf-8")
    (example,) = re.findall(r"```toml\n(.*?)```", manual, re.DOTALL)
    (tmp_path / "samconfig.toml").write_text(f"version = 0.1\n{example}", "utf-8")
    with emulator(tmp_path / "emulator.log") as endpoint_url:
        sam(
            *("deploy", "--template-file", build("arm64") / "template.yaml"),
            *("--config-file", tmp_path / "samconfig.toml", "--config-env", "prod"),
            *("--stack-name", "manual", "--resolve-s3", "--capabilities", "CAPABILITY_IAM"),
            endpoint_url=endpoint_url,
        )
        deployed = Stack("manual", local_clients(endpoint_url)).parameters
    assert deployed["IssuerName"] == "株式会社 関所"
