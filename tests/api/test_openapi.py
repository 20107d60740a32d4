"""Schemathesis against the OpenAPI document, through the real handler."""

import os

import requests
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import (
    content_type_conformance,
    not_a_server_error,
    response_schema_conformance,
    status_code_conformance,
)

from tests.support.api import credentials
from tests.support.population import Population

EXAMPLES = int(os.environ.get("SEKISHO_API_EXAMPLES", "12"))
TOKENS = ("authorization", "x-hackii-api-key")
CHECKS = [
    not_a_server_error,
    status_code_conformance,
    content_type_conformance,
    response_schema_conformance,
]


def fuzz(api, world, population, operation):
    """Most cases name things that exist, or they would get no further than a 404."""
    statuses = []
    plausible = {
        "domain": "new.example",
        "owner_email": "a@new.example",
        "contact_email": "a@new.example",
        "company_name": "New AI",
        "crawler_models": ["openai_gpt"],
        "url": "https://hooks.example",
        "account": population.ids["api_key_id"],
    }

    @settings(
        max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
    )
    @given(
        st.one_of(operation.as_strategy(mode) for mode in GenerationMode),
        st.sampled_from([True, True, True, False]),
    )
    def check(case, real_ids):
        for parameter in operation.iter_parameters():
            if real_ids and parameter.name in population.ids:
                place = case.path_parameters if parameter.location == "path" else case.query
                place[parameter.name] = population.ids[parameter.name]
        if real_ids and isinstance(case.body, dict):
            case.body |= {name: value for name, value in plausible.items() if name in case.body}
        parts = case.as_transport_kwargs("https://api.example")
        sent = requests.Request(**parts).prepare()
        headers = {
            n: v.encode("latin-1") for n, v in sent.headers.items() if n.lower() not in TOKENS
        }
        world.clock.sleep(10)
        reply = api.client.request(
            sent.method, sent.url, headers=headers | credentials(api.operator), content=sent.body
        )
        assert reply.status_code < 500, world.telemetry.lines[-2]
        case.validate_response(reply, checks=CHECKS)
        statuses.append(reply.status_code)

    check()
    return statuses


def test_schemathesis_finds_no_server_error_and_no_undocumented_reply(api, world):
    population = Population(api, world)
    document = api.send("GET", "/openapi.json").json()
    operations = [
        each.ok() for each in schemathesis.openapi.from_dict(document).get_all_operations()
    ]
    operations.sort(
        key=lambda each: (each.path.endswith(("revoke", "close")), each.method == "delete")
    )

    statuses = {each.label: fuzz(api, world, population, each) for each in operations}

    never_succeeded = [label for label, seen in statuses.items() if min(seen) >= 300]
    assert len(never_succeeded) <= len(operations) // 5, never_succeeded
