from contextlib import suppress

import pytest
from cryptography.hazmat.primitives.asymmetric import ed25519, rsa
from hypothesis import given
from hypothesis import strategies as st
from jwt.algorithms import OKPAlgorithm, RSAAlgorithm

from sekisho.core import jsontext
from sekisho.core.errors import Invalid
from sekisho.core.messages import Reply
from sekisho.crawl.keys import DIRECTORY_PATH, ApiKeys
from sekisho.crawl.onboarding.key_sets import read_key_set

URL = f"https://ai.example{DIRECTORY_PATH}"

# RFC 8037, appendix A.3, and RFC 9421, appendix B.1.4.
KEY = {"kty": "OKP", "crv": "Ed25519", "x": "11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo"}
THUMBPRINT = "kPrK_qmxVWaYVA9wwBF6Iuo3vVzz7TxHCTwXBygrS4k"
TEST_KEY = KEY | {"x": "JrQLj5P_89iXES9-vFgrIy29clF9CC_oPPsw3c5D0bs"}


def publish(world, *keys, status=200):
    world.web.hosts["ai.example"] = lambda request: Reply.of_json(status, {"keys": keys})


def fresh_key():
    return OKPAlgorithm.to_jwk(ed25519.Ed25519PrivateKey.generate().public_key(), as_dict=True)


def vouch(api, key, expect=200):
    path = f"/api-keys/{key['api_key_id']}/directory"
    return api.put(path, api.operator, {"url": "AI.example:443"}, expect=expect)


def signer(world):
    return ApiKeys(world.runtime("api")).by_directory(URL)


def test_a_directory_counts_only_once_its_host_is_proved(api, world, txt):
    rival, owner = api.key(), api.key()
    publish(world, KEY | {"kid": "not what we go by"})
    for key in (rival, owner):
        claim = api.put("/api-keys/me/directory", key["api_key"], {"url": "ai.example"})
    assert claim["directory"]["key_ids"] == []
    assert signer(world) is None

    txt["_sekisho.ai.example"] = [claim["directory"]["verification"]["value"]]

    assert world.invoke("directories") == {"failed": 1, "refreshed": 1}
    assert signer(world).id == owner["api_key_id"]
    assert signer(world).directory.public_keys == {THUMBPRINT: KEY}


def test_a_failed_fetch_keeps_the_keys_and_a_good_one_replaces_them(api, world):
    key = api.key()
    publish(world, KEY)
    vouch(api, key)

    publish(world, status=302)
    world.invoke("directories")
    shown = api.get("/api-keys/me", key["api_key"])["directory"]
    assert (shown["key_ids"], shown["error"]) == (
        [THUMBPRINT],
        "the directory answered 302, not 200",
    )

    publish(world, new := fresh_key())
    world.invoke("directories")
    assert list(signer(world).directory.public_keys.values()) == [new]


def test_one_key_holds_a_directory_until_it_lets_go_or_is_revoked(api, world):
    first, second = api.key(), api.key()
    publish(world, KEY)
    vouch(api, first)
    vouch(api, second, expect=409)

    api.call("DELETE", "/api-keys/me/directory", first["api_key"])
    vouch(api, second)
    api.post(f"/api-keys/{second['api_key_id']}/revoke", api.operator)

    assert signer(world) is None
    assert world.invoke("directories") == {}


@pytest.mark.parametrize(("sandboxed", "count"), [("true", 1), ("false", 0)])
def test_the_published_test_key_works_in_the_sandbox_only(api, world, sandboxed, count):
    world.settings["ALLOW_LOOPBACK"] = sandboxed
    publish(world, TEST_KEY)

    assert len(vouch(api, api.key())["directory"]["key_ids"]) == count


def test_weak_expired_private_and_broken_keys_are_passed_over():
    weak, strong = (
        RSAAlgorithm.to_jwk(rsa.generate_private_key(65537, bits).public_key(), as_dict=True)
        for bits in (1024, 2048)
    )
    others = [weak, KEY | {"exp": 99}, KEY | {"d": "AA"}, KEY | {"x": "AA"}, {"kty": "oct"}, 7]

    found = read_key_set(jsontext.dumps({"keys": [*others, strong]}), now=100)

    assert [key["n"] for key in found.values()] == [strong["n"]]


JSON = st.recursive(
    st.none() | st.integers() | st.text(), lambda inner: st.lists(inner, max_size=2)
)
MEMBERS = st.dictionaries(st.sampled_from(["kty", "crv", "x", "n", "e", "exp"]), JSON)


@given(st.sampled_from([KEY, {"kty": "RSA", "e": "AQAB", "n": "AQAB"}]), MEMBERS)
def test_any_key_set_is_read_or_refused(key, changes):
    for document in ({"keys": [key | changes]}, changes, {"keys": [key] * 33}):
        with suppress(Invalid):
            assert len(read_key_set(jsontext.dumps(document), now=0)) <= 1
