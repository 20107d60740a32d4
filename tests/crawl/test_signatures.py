"""Web Bot Auth. Requests here are signed by the `http-message-signatures` package."""

import base64
import json
import secrets
from dataclasses import replace
from datetime import timedelta
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from http_message_signatures import HTTPMessageSigner, algorithms
from hypothesis import given, settings
from hypothesis import strategies as st

from sekisho.crawl.keys import DIRECTORY_PATH, Directory, KeyStatus
from sekisho.crawl.proxy.refusals import Refusal
from sekisho.crawl.proxy.signatures import read_signature
from sekisho.crawl.proxy.visit import Visit
from sekisho.crawl.sites import Policy
from tests.support.crawl import ARTICLE, BROWSER, GATEWAY, charge

PRIVATE = Ed25519PrivateKey.generate()
JWK = {
    "kty": "OKP",
    "x": base64.urlsafe_b64encode(PRIVATE.public_key().public_bytes_raw()).decode(),
}
AGENT = '"https://crawler.example"'
DIRECTORY = Directory(
    url=f"https://crawler.example{DIRECTORY_PATH}", proven=True, public_keys={"k": JWK}
)


@pytest.fixture
def signer(gateway):
    gateway.site(policy=Policy.PAYWALL)
    return gateway.key(directory=DIRECTORY, free_tier_limit=0)[0]


@pytest.fixture
def sign(world):
    def signed(covered=("@authority", "signature-agent"), url="https://news.example/a", **more):
        headers = {"signature-agent": more.get("agent", AGENT), **more.get("headers", {})}
        message = SimpleNamespace(method="GET", url=url, headers=headers)
        created = world.clock.now() + timedelta(seconds=more.get("ahead_s", 0))
        keys = SimpleNamespace(resolve_private_key=lambda _: more.get("private", PRIVATE))
        HTTPMessageSigner(signature_algorithm=algorithms.ED25519, key_resolver=keys).sign(
            message,
            key_id=more.get("key_id", "k"),
            created=created,
            expires=created + timedelta(seconds=more.get("life_s", 60)),
            nonce=more.get("nonce", secrets.token_hex(16)),
            tag="web-bot-auth",
            covered_component_ids=covered,
        )
        return message.headers

    return signed


def test_both_forms_of_signature_agent_are_billed_to_the_directorys_owner(gateway, signer, sign):
    older = sign()
    newer = sign(("@target-uri", '"signature-agent";key="a"'), agent=f'b="https://x", a={AGENT}')
    by_path = sign(
        ("@authority", "@path", "@method", "signature-agent"), f"https://{GATEWAY}/news.example/a"
    )

    replies = [gateway.get(headers=headers, agent="curl/8") for headers in (older, newer)]
    replies.append(gateway.get("/news.example/a", headers=by_path, host=GATEWAY))

    assert [(reply.body, charge(reply)) for reply in replies] == [(ARTICLE, "billable")] * 3
    assert [entry.terms.payer for entry in gateway.billed()] == [signer.id] * 3


@pytest.mark.parametrize("nonce", ["once", None])
def test_a_replay_is_refused_on_any_instance_and_any_path(gateway, signer, sign, nonce):
    headers = sign(nonce=nonce)
    gateway.start(2)

    first, replay = gateway.get("/a", headers=headers), gateway.get("/b", headers=headers)

    assert (first.status, replay.status, replay.header("retry-after")) == (200, 429, "1")
    assert ARTICLE not in replay.body
    assert len(gateway.billed()) == 1


def test_a_signature_that_fetched_a_free_file_cannot_be_replayed_for_a_page(gateway, signer, sign):
    headers = sign()
    gateway.get("/sitemap.xml", headers=headers)

    assert gateway.get("/a", headers=headers).status == 429


@pytest.mark.parametrize(
    "fault",
    [
        {"life_s": 601},
        {"ahead_s": -61},
        {"ahead_s": 31},
        {"key_id": "unlisted"},
        {"private": Ed25519PrivateKey.generate()},
        {"url": "https://other.example/a"},
        {"covered": ("@path", "signature-agent")},
    ],
)
def test_a_faulty_signature_buys_nothing(gateway, world, signer, sign, fault):
    reply = gateway.get(headers=sign(**fault))

    assert (reply.status, reply.header("crawler-error")) == (400, "InvalidSignature")
    assert not world.web.requests


def test_a_price_header_must_be_covered(gateway, signer, sign):
    offer, covered = {"crawler-max-price": "JPY 2"}, ("@authority", "signature-agent")

    uncovered = gateway.get(headers=sign(covered, headers=offer))
    signed = sign((*covered, "crawler-max-price"), headers=offer)
    raised = gateway.get(headers=signed | {"crawler-max-price": "JPY 9"})

    assert (uncovered.status, uncovered.header("crawler-error")) == (400, "StrongAuthRequired")
    assert (raised.status, raised.header("crawler-error")) == (400, "InvalidSignature")
    assert gateway.get(headers=signed).header("crawler-charged") == "JPY 1.2"


def test_an_unregistered_signer_is_treated_as_unsigned_and_nothing_is_fetched_for_it(
    gateway, world, signer, sign
):
    stranger = sign(agent='"https://stranger.example"')

    assert gateway.get(headers=stranger).status == 402
    assert gateway.get(headers=sign(("@authority",))).status == 402
    assert gateway.get(headers=stranger, agent=BROWSER).status == 200
    assert [request.header("host") for request in world.web.requests] == ["origin.news.example"]


def test_revoking_the_key_stops_its_signatures(gateway, world, signer, sign):
    assert gateway.get(headers=sign()).status == 200
    gateway.change(signer, status=KeyStatus.REVOKED)
    world.clock.sleep(5)

    assert gateway.get(headers=sign()).status == 402


def test_a_nonce_that_cannot_be_checked_gets_503(gateway, store, signer, sign):
    store.down = lambda _, request: "nonce#" in str(request)

    assert (gateway.get(headers=sign()).status, gateway.billed()) == (503, [])


def visit_with(headers, url="https://example.com/"):
    parts = urlsplit(url)
    blank = dict.fromkeys(["id", "prefix", "domain", "query", "address", "tenant"], "")
    where = {"scheme": parts.scheme, "host": parts.netloc, "path": parts.path}
    return Visit(**blank, **where, arrived_at=0, method="GET", headers=headers, body=b"")


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("case", range(4))
def test_cloudflares_vectors_verify_and_fail_once_altered(recorded, version, case):
    vector = json.loads((recorded / f"web-bot-auth/architecture_v{version}.json").read_text())[case]
    names = ("signature", "signature_input", "signature_agent")
    headers = {name.replace("_", "-"): vector[name] for name in names if name in vector}
    visit = visit_with(headers, vector["target_url"])
    signature = read_signature(visit)
    keys = {signature.key_id: vector["key"]}

    signature.check(visit, vector["created_ms"] / 1000, longest_s=4 * 10**9)
    signature.verify(keys)

    altered = [replace(visit, host="example.org")]
    for name, old, new in [
        ("signature-input", "created=1735689600", "created=1735689601"),
        ("signature", headers["signature"][6:14], "AAAAAAAA"),
        ("signature-agent", ".test", ".example"),
    ]:
        if name in headers:
            altered.append(
                replace(visit, headers=headers | {name: headers[name].replace(old, new)})
            )
    for each in altered:
        with pytest.raises(Refusal, match="does not match"):
            read_signature(each).verify(keys)
    if "signature-agent" in headers:
        assert signature.directory == f"https://signature-agent.test{DIRECTORY_PATH}"


GOOD = {
    "signature-input": 's=("@authority" "signature-agent";key="s");created=1;expires=2;keyid="k";'
    'nonce="n";alg="ed25519";tag="web-bot-auth"',
    "signature": "s=:AAAA:",
    "signature-agent": f"s={AGENT};type=directory",
}
SCRAPS = [*'()";=:,@?%*\\ é1[', "", '"@x"', ";key", ";key=1", "@99999999999999", "1.5", '%"%ff"']


@settings(max_examples=1500)
@given(
    st.sampled_from(list(GOOD)), st.integers(0, 130), st.integers(0, 14), st.sampled_from(SCRAPS)
)
def test_a_mangled_signature_is_refused_or_ignored(name, at, length, scrap):
    visit = visit_with(GOOD | {name: GOOD[name][:at] + scrap + GOOD[name][at + length :]})

    with pytest.raises((Refusal, StopIteration)):
        signature = next(filter(None, [read_signature(visit)]))
        signature.check(visit, 1, 600)
        signature.verify({"k": JWK})


def test_an_oversized_signature_header_is_refused_unread():
    with pytest.raises(Refusal, match="longer than"):
        read_signature(visit_with({"signature-input": '"web-bot-auth"' + "(" * 100_000}))


def test_an_unreadable_signature_matters_only_where_credentials_are_needed(gateway, signer):
    gateway.site("open.example")
    headers = {"signature-input": 's=("@unknown");tag="web-bot-auth"'}

    assert gateway.get(headers=headers).header("crawler-error") == "InvalidSignature"
    assert gateway.get(headers=headers, agent=BROWSER).body == ARTICLE
    assert gateway.get(headers=headers, host="open.example").body == ARTICLE
