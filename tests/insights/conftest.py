import codecs

import pytest

from sekisho.core.clock import Clock
from sekisho.sandbox.samples.ga4 import SampleGa4
from sekisho.sandbox.samples.meta import SampleMeta
from sekisho.sandbox.serving import serve
from tests.support.insights import CAFE_SCOPES, SALON_SCOPES, Agency, stock


@pytest.fixture
def agency(world):
    return Agency(world)


@pytest.fixture
def cafe(agency):
    return agency.tenant("cafe", CAFE_SCOPES)


@pytest.fixture
def salon(agency):
    return agency.tenant("salon", SALON_SCOPES)


@pytest.fixture(scope="module")
def connected_meta(sandbox, sekisho, tmp_path_factory):
    """The sample Meta, after the command has connected it and the sample GA4 to the sandbox."""
    meta, ga4 = SampleMeta(Clock()), SampleGa4(Clock())
    with serve(meta) as meta.url, serve(ga4) as ga4.url:
        stock(meta, ga4)
        for name, sample in (("meta", meta), ("ga4", ga4)):
            file = tmp_path_factory.mktemp(name) / "credentials.json"
            file.write_bytes(codecs.BOM_UTF8 + sample.credentials())
            options = ("--credentials", file, "--base-url", sample.url)
            sekisho("insights", "source", name, *options, on=sandbox)
        yield meta
    for name in ("meta", "ga4"):
        sandbox.stack.runtime("mcp").vault.delete(f"insights/{name}")
