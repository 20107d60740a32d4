"""DynamoDB and Parameter Store without a socket, so that a run takes a fraction of a second."""

import base64
import json

from botocore.exceptions import ClientError
from ministack.services import dynamodb

_KEPT = ("TableName", "KeySchema", "AttributeDefinitions")
_KEPT_OF_AN_INDEX = ("IndexName", "KeySchema", "Projection")


def table_definitions(deployment):
    client = deployment.stack.aws("dynamodb")
    definitions = []
    for name in deployment.resources("AWS::DynamoDB::Table").values():
        table = client.describe_table(TableName=name)["Table"]
        definition = {part: table[part] for part in _KEPT} | {"BillingMode": "PAY_PER_REQUEST"}
        if indexes := table.get("GlobalSecondaryIndexes"):
            kept = [{part: index[part] for part in _KEPT_OF_AN_INDEX} for index in indexes]
            definition["GlobalSecondaryIndexes"] = kept
        definitions.append(definition)
    return definitions


def refusal(code, **members):
    return ClientError({"Error": {"Code": code, "Message": code}, **members}, "call")


class DirectDynamoDb:
    """The emulator's own engine, called in this process, with the template's tables empty."""

    def __init__(self, definitions):
        dynamodb.reset()
        for definition in definitions:
            self.create_table(**definition)

    def __getattr__(self, operation):
        target = {"x-amz-target": "DynamoDB_20120810." + operation.title().replace("_", "")}

        def call(**request):
            body = json.dumps(request, default=lambda blob: base64.b64encode(blob).decode())
            try:
                dynamodb.handle_request("POST", "/", target, body, {}).send(None)
            except StopIteration as finished:  # it is a coroutine that never waits
                status, _, text = finished.value
            reply = json.loads(text, object_hook=_with_blobs)
            if status != 200:
                raise refusal(reply.pop("__type").rpartition("#")[2], **reply)
            return reply

        return call


def _with_blobs(value):
    return {"B": base64.b64decode(value["B"])} if value.keys() == {"B"} else value


class MemorySsm:
    def __init__(self):
        self._values = {}

    def put_parameter(self, Name, Value, **_):
        self._values[Name] = Value
        return {}

    def get_parameter(self, Name, **_):
        if Name not in self._values:
            raise refusal("ParameterNotFound")
        return {"Parameter": {"Value": self._values[Name]}}

    def delete_parameter(self, Name):
        self._values.pop(Name, None)
        return {}
