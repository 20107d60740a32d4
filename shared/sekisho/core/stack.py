"""A deployed stack as its operator sees it, on AWS or in the sandbox."""

import json
import os
import shlex
import socket
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import botocore.session
from botocore.config import Config

from sekisho.core import jsontext
from sekisho.core.aws import AwsError, Clients, call, paged
from sekisho.core.errors import NotFound, Unavailable
from sekisho.core.runtime import Runtime

LOCAL_REGION = "ap-northeast-1"
LOCAL_FILE = "stack.json"
_LONGEST_INVOCATION_S = 910


class Stack:
    """A `function` is named by its folder under `functions/`."""

    def __init__(self, name: str, aws: Clients, *, is_local: bool = False) -> None:
        self.is_local = is_local
        self.name = name
        self.aws = aws

    @classmethod
    def local(cls, directory: Path) -> "Stack":
        """A sandbox that was killed leaves its file behind, so its emulator must answer too."""
        try:
            described = json.loads((directory / LOCAL_FILE).read_text())
            endpoint = urlsplit(described["aws_endpoint_url"])
            socket.create_connection((endpoint.hostname, endpoint.port), timeout=5).close()
        except (FileNotFoundError, NotADirectoryError, ConnectionRefusedError):
            hint = f"start one with `sekisho up --dir {shlex.quote(str(directory))}`"
            raise NotFound(f"no sandbox is running in {directory}; {hint}") from None
        except (OSError, ValueError, KeyError) as error:
            raise Unavailable(f"cannot use {directory / LOCAL_FILE}: {error!r}") from None
        return cls(described["stack_name"], local_clients(endpoint.geturl()), is_local=True)

    @cached_property
    def description(self) -> dict[str, Any]:
        client = self.aws("cloudformation")
        try:
            return dict(call(client, "describe_stacks", StackName=self.name)["Stacks"][0])
        except AwsError as error:
            if error.code == "ValidationError" and "does not exist" in str(error):
                region = client.meta.region_name
                raise NotFound(f"there is no stack {self.name} in {region}") from None
            raise

    @property
    def outputs(self) -> dict[str, str]:
        listed = self.description.get("Outputs", [])
        outputs = {each["OutputKey"]: each["OutputValue"] for each in listed}
        if "Jobs" not in outputs:
            raise Unavailable(
                f"the stack {self.name} is {self.description['StackStatus']} and has none of"
                " Sekisho's outputs; check its name, or run `sekisho doctor`"
            )
        return outputs

    @property
    def parameters(self) -> dict[str, str]:
        return {
            each["ParameterKey"]: each["ParameterValue"] for each in self.description["Parameters"]
        }

    @property
    def jobs(self) -> list[str]:
        return self.outputs["Jobs"].split(",")

    @cached_property
    def operator_token(self) -> str:
        secret = self.outputs["OperatorTokenSecret"]
        return str(
            call(self.aws("secretsmanager"), "get_secret_value", SecretId=secret)["SecretString"]
        )

    def resources(self, kind: str) -> dict[str, str]:
        """Physical ids by logical id, for one CloudFormation type."""
        listed = paged(
            self.aws("cloudformation"),
            "list_stack_resources",
            "StackResourceSummaries",
            StackName=self.name,
        )
        return {
            each["LogicalResourceId"]: each["PhysicalResourceId"]
            for each in listed
            if each["ResourceType"] == kind
        }

    def configuration(self, function: str) -> dict[str, Any]:
        try:
            name = self.function_name(function)
            return dict(call(self.aws("lambda"), "get_function_configuration", FunctionName=name))
        except AwsError as error:
            if error.code != "ResourceNotFoundException":
                raise
        status = self.description["StackStatus"]  # raises if it is the stack that is missing
        raise NotFound(f"the stack {self.name} is {status} and has no function {function}")

    def runtime(self, function: str) -> Runtime:
        """That function's settings, with the operator's own credentials."""
        return Runtime.real(self.configuration(function)["Environment"]["Variables"], self.aws)

    def invoke(self, function: str, event: object) -> Any:
        """Run a function once, and wait for its result."""
        client = self.aws.custom(
            "lambda", read_timeout=_LONGEST_INVOCATION_S, retries={"total_max_attempts": 1}
        )
        name = self.function_name(function)
        reply = call(client, "invoke", FunctionName=name, Payload=jsontext.dumps(event))
        result = jsontext.loads(reply["Payload"].read() or "null")
        if "FunctionError" in reply:
            raise Unavailable(f"{function} failed: {result.get('errorMessage', result)}")
        return result

    def function_name(self, function: str) -> str:
        return f"{self.name}-{function}"


def local_clients(
    endpoint_url: str, key: str = "test", secret: str = "test", token: str | None = None
) -> Clients:
    """Clients for the sandbox, blind to the user's AWS profile, files and credentials."""
    session = botocore.session.Session(
        {
            "profile": (None, None, None, None),
            "config_file": (None, None, os.devnull, None),
            "credentials_file": (None, None, os.devnull, None),
            "region": (None, None, LOCAL_REGION, None),
            "defaults_mode": (None, None, "legacy", None),  # "auto" would ask the metadata service
        }
    )
    session.set_credentials(key, secret, token)
    session.set_default_client_config(Config(proxies={}))
    return Clients(session, endpoint_url)
