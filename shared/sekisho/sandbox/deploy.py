"""Package `template.yaml` as `sam package` would, and create its stack."""

import io
import json
import time
import zipfile
from collections.abc import Iterable, Mapping
from copy import deepcopy
from functools import cache
from pathlib import Path
from typing import Any

from samtranslator.yaml_helper import yaml_parse

import sekisho
from sekisho.core.aws import AwsError, Clients, call, paged
from sekisho.core.bucket import Bucket
from sekisho.core.errors import Invalid, Unavailable

_PACKAGE = Path(sekisho.__file__).parent
_SHIPPED = _PACKAGE / "_stack"
PROJECT = _SHIPPED if _SHIPPED.is_dir() else _PACKAGE.parent.parent  # a wheel, or a checkout

_DEPLOY_S = 120


@cache
def read_template() -> dict[str, Any]:
    template: dict[str, Any] = yaml_parse((PROJECT / "template.yaml").read_text("utf-8"))
    return template


def deploy(aws: Clients, stack_name: str, parameters: Mapping[str, str]) -> None:
    bucket = Bucket(aws("s3"), f"{stack_name}-artifacts")
    region = {"LocationConstraint": aws("s3").meta.region_name}
    call(aws("s3"), "create_bucket", Bucket=bucket.name, CreateBucketConfiguration=region)
    bucket.put("template.json", json.dumps(_packaged(bucket)).encode())
    try:
        call(
            aws("cloudformation"),
            "create_stack",
            StackName=stack_name,
            TemplateURL=f"{aws('s3').meta.endpoint_url}/{bucket.name}/template.json",
            Parameters=[
                {"ParameterKey": key, "ParameterValue": value} for key, value in parameters.items()
            ],
            Capabilities=["CAPABILITY_IAM", "CAPABILITY_AUTO_EXPAND"],
        )
    except AwsError as error:
        if error.code == "ValidationError":
            raise Invalid(error.reply["Error"]["Message"]) from None
        raise
    _wait_until_created(aws, stack_name)


def _packaged(bucket: Bucket) -> dict[str, Any]:
    """The layer is left empty: functions run on this interpreter, which has its packages."""
    template = deepcopy(read_template())
    for name, resource in template["Resources"].items():
        properties = resource.get("Properties", {})
        for code in properties.keys() & {"CodeUri", "ContentUri"}:
            bucket.put(name, _zipped((PROJECT / properties[code]).glob("*.py")))
            properties[code] = f"s3://{bucket.name}/{name}"
    return template


def _zipped(paths: Iterable[Path]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path in paths:
            archive.write(path, path.name)
    return buffer.getvalue()


def _wait_until_created(aws: Clients, stack_name: str) -> None:
    client = aws("cloudformation")
    give_up_at = time.monotonic() + _DEPLOY_S
    while time.monotonic() < give_up_at:
        status = call(client, "describe_stacks", StackName=stack_name)["Stacks"][0]["StackStatus"]
        if status == "CREATE_COMPLETE":
            return
        if status != "CREATE_IN_PROGRESS":
            break
        time.sleep(0.05)
    events = paged(client, "describe_stack_events", "StackEvents", StackName=stack_name)
    causes = [
        f"{event['LogicalResourceId']}: {event.get('ResourceStatusReason')}"
        for event in events
        if event["ResourceStatus"].endswith("FAILED")
    ]
    raise Unavailable(f"the stack did not deploy: {'; '.join(causes) or 'it took too long'}")
