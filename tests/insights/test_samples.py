import hashlib
import hmac
from urllib.parse import urlencode

import pytest

from sekisho.core.messages import Request
from sekisho.sandbox.samples.ga4 import SampleGa4
from sekisho.sandbox.samples.meta import SampleMeta
from tests.support.clock import FakeClock
from tests.support.insights import CAFE, CAFE_SITE, stock


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({}, None),
        ({"metric": "impressions"}, 100),
        ({"metric": "views", "metric_type": "time_series"}, 100),
        ({"since": 1_775_000_000, "until": 1_777_592_001}, 100),
        ({"appsecret_proof": "0" * 64}, 100),
        ({"access_token": "another"}, 190),
    ],
)
def test_the_sample_meta_refuses_what_meta_does(change, code):
    meta = SampleMeta(FakeClock())
    stock(meta, SampleGa4(FakeClock()))
    proof = hmac.new(meta.app_secret.encode(), meta.token.encode(), hashlib.sha256).hexdigest()
    query = {
        "metric": "reach",
        "period": "day",
        "access_token": meta.token,
        "appsecret_proof": proof,
    }

    reply = meta(Request("GET", f"http://meta/v27.0/{CAFE}/insights?{urlencode(query | change)}"))

    assert reply.json().get("error", {}).get("code") == code


def test_the_sample_ga4_refuses_strangers():
    ga4 = SampleGa4(FakeClock())

    assert ga4(Request("POST", "http://ga4/token", body=b"assertion=a.b.c")).status == 400
    assert ga4(Request("GET", f"http://ga4/v1beta/properties/{CAFE_SITE}/metadata")).status == 401
