"""The real handlers, run in this process on a fake clock.

Tables, buckets and parameters are those of the real template on the emulator, and each function
reaches them with its own role. Queues, other people's servers and time are fakes.
"""

import importlib
import json
import traceback
from contextlib import contextmanager
from functools import cache
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from sekisho.core.aws import Clients, call, paged
from sekisho.core.outbound import Outbound
from sekisho.core.runtime import Runtime
from sekisho.core.settings import Settings
from sekisho.core.stack import local_clients
from sekisho.core.telemetry import Telemetry
from sekisho.sandbox.running import sandbox
from tests.support.clock import FakeClock, InlineExecutor
from tests.support.queues import FakeSqs, sqs_event
from tests.support.web import FakeWeb


class Deployment:
    """What tests need to know of a stack whose triggers are off. It is slow to ask, so ask once."""

    def __init__(self, sandbox):
        self.sandbox = sandbox
        self.stack = sandbox.stack
        self.configuration = cache(self.stack.configuration)
        self.resources = cache(self.stack.resources)
        self.role_clients = cache(self._role_clients)
        self.mappings = cache(self._mappings)
        self._stop_expiry()

    def _stop_expiry(self):
        """The emulator would expire items by the real clock, which is far ahead of the fake one."""
        dynamodb = self.stack.aws("dynamodb")
        for table in self.resources("AWS::DynamoDB::Table").values():
            expiry = dynamodb.describe_time_to_live(TableName=table)["TimeToLiveDescription"]
            if expiry["TimeToLiveStatus"] == "ENABLED":
                off = {"Enabled": False, "AttributeName": expiry["AttributeName"]}
                dynamodb.update_time_to_live(TableName=table, TimeToLiveSpecification=off)

    def _role_clients(self, function):
        role = self.configuration(function)["Role"]
        granted = call(self.stack.aws("sts"), "assume_role", RoleArn=role, RoleSessionName=function)
        keys = (
            granted["Credentials"][k] for k in ("AccessKeyId", "SecretAccessKey", "SessionToken")
        )
        return local_clients(self.sandbox.aws_endpoint_url, *keys)

    def _mappings(self, function):
        """Each queue that feeds `function`: its URL, batch size and attributes."""
        sqs = self.stack.aws("sqs")
        listed = paged(
            self.stack.aws("lambda"),
            "list_event_source_mappings",
            "EventSourceMappings",
            FunctionName=self.stack.function_name(function),
        )
        urls = {url.rpartition("/")[2]: url for url in self.resources("AWS::SQS::Queue").values()}
        found = []
        for mapping in listed:
            url = urls[mapping["EventSourceArn"].rpartition(":")[2]]
            attributes = sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["All"])[
                "Attributes"
            ]
            found.append((url, mapping["BatchSize"], attributes))
        return found

    def wipe(self):
        dynamodb, s3, ssm = (self.stack.aws(name) for name in ("dynamodb", "s3", "ssm"))
        for table in self.resources("AWS::DynamoDB::Table").values():
            keys = paged(dynamodb, "scan", "Items", TableName=table, ProjectionExpression="pk, sk")
            deletions = iter([{"DeleteRequest": {"Key": key}} for key in keys])
            while batch := list(islice(deletions, 25)):
                dynamodb.batch_write_item(RequestItems={table: batch})
        for bucket in self.resources("AWS::S3::Bucket").values():
            for stored in list(paged(s3, "list_objects_v2", "Contents", Bucket=bucket)):
                s3.delete_object(Bucket=bucket, Key=stored["Key"])
        secrets = paged(
            ssm, "get_parameters_by_path", "Parameters", Path="/sekisho", Recursive=True
        )
        for parameter in list(secrets):
            ssm.delete_parameter(Name=parameter["Name"])


@contextmanager
def paused_stack():
    """A `Deployment` of its own, for a script that has no fixtures."""
    with TemporaryDirectory() as folder, sandbox(Path(folder), {"Triggers": "DISABLED"}) as running:
        yield Deployment(running)


class RecordedTelemetry(Telemetry):
    """Keeps in `lines` what a function would have written to its log."""

    def __init__(self, stack_name):
        super().__init__(stack_name)
        self.lines = []

    def write_line(self, record):
        self.lines.append(record)

    def info(self, message, **fields):
        self.lines.append({"message": message, **fields})

    warning = info

    def exception(self, message, **fields):
        self.lines.append({"message": message, "traceback": traceback.format_exc(), **fields})

    def total(self, metric):
        return sum(sum(line[metric]) for line in self.metric_lines() if metric in line)

    def metric_lines(self):
        return [line for line in self.lines if isinstance(line, dict) and "_aws" in line]


class _Routed(Clients):
    def __init__(self, real, replaced):
        self._real, self._replaced, self.session = real, replaced, real.session

    def __call__(self, service):
        return self._replaced.get(service) or self._real(service)

    def custom(self, service, **config):
        return self._replaced.get(service) or self._real.custom(service, **config)


class World:
    """Change `settings`, `clients` or `threads` before the first use of a function."""

    def __init__(self, deployment):
        self.deployment = deployment
        self.clock = FakeClock()
        self.web = FakeWeb(self.clock)
        self.sqs = FakeSqs(self.clock)
        self.telemetry = RecordedTelemetry(deployment.stack.name)
        self.settings = {}
        self.clients = {"sqs": self.sqs}
        self.threads = InlineExecutor
        self.dead_letters = []
        self._handlers = {}

    def runtime(self, function, *, as_operator=False):
        """That function's runtime. With `as_operator`, what the command line would get."""
        deployment = self.deployment
        variables = deployment.configuration(function)["Environment"]["Variables"]
        aws = deployment.stack.aws if as_operator else deployment.role_clients(function)
        return Runtime(
            Settings(variables | self.settings),
            _Routed(aws, self.clients),
            Outbound(self.web),
            self.telemetry,
            self.clock,
            self.threads,
        )

    def cold_start(self, function):
        """A new instance of a function, which later calls then find warm."""
        module = importlib.import_module(f"functions.{function}.handler")
        self._handlers[function] = module.connect(self.runtime(function))
        return self._handlers[function]

    def invoke(self, function, event=None):
        handle = self._handlers.get(function) or self.cold_start(function)
        timeout_s = self.deployment.configuration(function)["Timeout"]
        return handle(event or {}, self.clock.deadline(timeout_s))

    def deliver(self, function):
        """Do what the event source mapping would, until nothing is visible. Counts deliveries."""
        delivered = 0
        for url, batch_size, attributes in self.deployment.mappings(function):
            for _ in range(10_000):
                if not (batch := self._receive(url, batch_size, attributes)):
                    break
                delivered += len(batch)
                reply = self.invoke(function, sqs_event(batch)) or {}
                self._acknowledge(url, batch, reply)
            else:
                raise AssertionError(f"{function} never drained its queue")
        return delivered

    def _acknowledge(self, url, batch, reply):
        kept = {each["itemIdentifier"] for each in reply.get("batchItemFailures", [])}
        for message in batch:
            if message.id not in kept:
                self.sqs.messages[url].pop(message.id, None)

    def _receive(self, url, batch_size, attributes):
        most = int(json.loads(attributes["RedrivePolicy"])["maxReceiveCount"])
        batch = []
        for message in self.sqs.visible(url):
            if message.receive_count >= most:
                self.dead_letters.append(self.sqs.messages[url].pop(message.id))
                continue
            message.receive_count += 1
            message.visible_at = self.clock.time() + int(attributes["VisibilityTimeout"])
            batch.append(message)
            if len(batch) == batch_size:
                break
        return batch
