import json

import pytest

from sekisho.insights.sources.credentials import MetaCredential
from sekisho.sandbox.samples.graph_rules import GraphError

DAY_S = 86_400


def days_left(world):
    lines = world.telemetry.metric_lines()
    return [line["MetaTokenDaysLeft"][0] for line in lines if "MetaTokenDaysLeft" in line]


@pytest.mark.parametrize(("days", "reported"), [(None, []), (9.5, [9]), (-1, [0])])
def test_the_tokens_remaining_days_are_reported(world, agency, days, reported):
    agency.meta.expires_at = int(world.clock.time() + days * DAY_S) if days else 0

    world.invoke("stories")

    assert days_left(world) == reported


@pytest.mark.parametrize(("stated", "reported"), [("", [0]), ("Never", []), ("2026/5/25", [9])])
def test_if_meta_hides_the_expiry_the_stated_one_counts_and_none_raises_the_alarm(
    world, agency, stated, reported
):
    file = json.dumps(json.loads(agency.meta.credentials()) | {"expires_on": stated}).encode()
    MetaCredential.parse(file, agency.meta.url).store(agency.runtime.vault)
    agency.meta.faults["/debug_token"] = GraphError(100, "You must provide an app access token")

    assert world.invoke("stories")["failed_accounts"] == []

    assert days_left(world) == reported


def test_an_unreadable_expiry_fails_no_run(world, agency):
    agency.meta.faults["/debug_token"] = GraphError(2, "Service temporarily unavailable")

    assert world.invoke("stories")["stories"] == 2 and world.telemetry.total("StoryRunSucceeded")
    assert days_left(world) == []
