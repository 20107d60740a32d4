"""Every file in `events/` goes through its function's real handler."""

import json

import pytest

from sekisho.sandbox.deploy import PROJECT

EVENTS = sorted(PROJECT.glob("events/*/*.json"))


def test_every_function_has_an_event():
    functions = {path.parent.name for path in PROJECT.glob("functions/*/handler.py")}
    assert {path.parent.name for path in EVENTS} == functions


@pytest.mark.parametrize("path", EVENTS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_an_event_is_answered_in_the_shape_that_its_sender_expects(world, path):
    event = json.loads(path.read_text())
    function = path.parent.name

    world.settings["EDGE_SECRET"] = "local"
    reply = world.invoke(function, event)

    if "Records" in event:
        assert reply == {"batchItemFailures": []}
    elif "requestContext" in event:
        assert 200 <= reply["statusCode"] < 500
        assert reply["statusCode"] != 403
    elif function in world.deployment.stack.jobs:
        assert world.telemetry.total("Heartbeat") == 1
    else:
        assert json.dumps(reply) != "null"
