import pytest
from botocore.exceptions import EndpointConnectionError

from tests.support.crawl import Gateway


@pytest.fixture
def gateway(world):
    yield Gateway(world)
    assert not world.telemetry.total("ProxyErrors"), world.telemetry.lines


class Breakable:
    """A client whose calls fail while `down(operation, request)` is true."""

    def __init__(self, client):
        self.client = client
        self.down = lambda operation, request: False
        self.calls = []

    def __getattr__(self, operation):
        def call(**request):
            self.calls.append(operation)
            if self.down(operation, request):
                raise EndpointConnectionError(endpoint_url="the store")
            return getattr(self.client, operation)(**request)

        return call


@pytest.fixture
def store(gateway):
    """The proxy's DynamoDB client. Other functions keep their own."""
    world = gateway.world
    breakable = Breakable(world.deployment.role_clients("proxy")("dynamodb"))
    start = gateway.start

    def start_with_it(count=1):
        usual, world.clients = world.clients, world.clients | {"dynamodb": breakable}
        start(count)
        world.clients = usual

    gateway.start = start_with_it
    return breakable
