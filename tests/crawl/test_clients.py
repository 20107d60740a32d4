"""Other people's programs against the deployed stack."""

import json
import os
import subprocess
import sys

import pytest

from sekisho.core.messages import Reply
from sekisho.crawl.keys import DIRECTORY_PATH
from sekisho.sandbox.deploy import PROJECT
from sekisho.sandbox.samples.site import sample_site
from sekisho.sandbox.serving import serve
from tests.support.api import Api
from tests.support.programs import program
from tests.support.waiting import eventually

SIGNER = """
import { signatureHeaders } from "web-bot-auth";
import { signerFromJWK } from "web-bot-auth/crypto";

const { url, agent, jwk } = JSON.parse(process.argv[1]);
const signer = await signerFromJWK(jwk);
const outcomes = [];
for (const offer of [{}, { "crawler-max-price": "JPY 2" }, { "crawler-max-price": "USD 2" }]) {
  const headers = { "signature-agent": `"${agent}"`, ...offer };
  const created = new Date(), expires = new Date(created.getTime() + 300000);
  const components = ["@authority", ...Object.keys(headers)];
  const request = new Request(url, { headers });
  const signed = await signatureHeaders(request, signer, { created, expires, components });
  for (const _ of ["sent", "replayed"]) {
    outcomes.push((await fetch(url, { headers: { ...headers, ...signed } })).status);
  }
}
console.log(JSON.stringify(outcomes));
"""
NEW_KEY = """
const pair = require("node:crypto").generateKeyPairSync("ed25519");
console.log(JSON.stringify(pair.privateKey.export({ format: "jwk" })));
"""


@pytest.fixture
def api(sandbox):
    return Api.in_sandbox(sandbox)


@pytest.fixture
def secret(api):
    """An approved key with no free crawls."""
    key = api.key(approved=False)
    terms = {"free_tier_limit": 0, "ip_rpm": 10_000}
    api.post(f"/api-keys/{key['api_key_id']}/approve", api.operator, terms)
    return key["api_key"], key["api_key_id"]


def billed(api, secret, crawls):
    eventually(lambda: api.get("/billing/usage", secret)["billable_crawls"] >= crawls)
    return str(api.get("/billing/usage", secret)["estimated_charge_jpy"])


def test_the_example_crawler_accepts_prices_and_stays_within_its_budget(sandbox, api, secret):
    with serve(sample_site) as origin:
        api.site("budget.example", origin=origin, policy="paywall")
        pages = ["/robots.txt", "/articles/hakone", "/missing", "/articles/tegata", "/"]
        urls = [f"{sandbox.edge_url}/budget.example{page}" for page in pages]
        command = [sys.executable, PROJECT / "examples/crawler.py", "--budget", "3", *urls]
        lines = subprocess.check_output(command, env={"SEKISHO_KEY": secret[0]}, text=True)

    assert lines.splitlines()[-2:] == [
        f"{urls[-1]}: skipped, JPY 1.2 is more than is left",
        "spent 2.4 of 3 yen",
    ]
    assert billed(api, secret[0], 2) == "2.4"


def test_requests_signed_by_cloudflares_npm_package_are_served_and_billed(sandbox, api, secret):
    node = program("node", "install Node.js 20 or later")
    if not (prefix := os.environ.get("SEKISHO_NPM_PREFIX")):
        reason = "run `npm install --prefix D web-bot-auth@0.1.3` and set SEKISHO_NPM_PREFIX=D"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    jwk = json.loads(subprocess.check_output([node, "-e", NEW_KEY]))
    public = Reply.of_json(200, {"keys": [{name: jwk[name] for name in ("kty", "crv", "x")}]})

    def directory(request):
        return public if request.target == DIRECTORY_PATH else Reply(404)

    with serve(sample_site) as origin, serve(directory) as agent:
        api.site("signed.example", origin=origin, policy="paywall")
        api.put(f"/api-keys/{secret[1]}/directory", api.operator, {"url": agent})
        job = {"url": f"{sandbox.edge_url}/signed.example/", "agent": agent, "jwk": jwk}
        command = [node, "--input-type=module", "-e", SIGNER, json.dumps(job)]
        statuses = json.loads(subprocess.check_output(command, cwd=prefix))

    assert statuses == [200, 429, 200, 429, 402, 402]
    assert billed(api, secret[0], 2) == "2.4"
