"""An agency with two clients, its sample sources, and a way to call tools through the handler."""

import json
from dataclasses import dataclass

from sekisho.insights.grants import Grants
from sekisho.insights.sources.credentials import GoogleCredential, MetaCredential
from sekisho.sandbox.samples.ga4 import Property, SampleGa4
from sekisho.sandbox.samples.meta import SampleMeta

CAFE, SALON = "17841400000000001", "17841400000000002"
CAFE_ADS, SALON_ADS = "act_200000001", "act_200000002"
CAFE_SITE, SALON_SITE = "300000001", "300000002"
CAFE_SCOPES = [f"instagram:{CAFE}", f"meta_ads:{CAFE_ADS}", f"ga4:{CAFE_SITE}"]
SALON_SCOPES = [f"instagram:{SALON}", f"meta_ads:{SALON_ADS}", f"ga4:{SALON_SITE}"]
EVERYTHING = ["instagram:*", "meta_ads:*", "ga4:*"]


def stock(meta, ga4):
    """Gives each client an account at every source, with a post and a story."""
    for name, instagram, ads, site in (
        ("cafe", CAFE, CAFE_ADS, CAFE_SITE),
        ("salon", SALON, SALON_ADS, SALON_SITE),
    ):
        account = meta.add_instagram(instagram, name)
        meta.add_media(account, "FEED")
        meta.add_media(account, "STORY")
        meta.add_ad_account(ads, name)
        ga4.properties[site] = Property(name)


def every_call(meta):
    """The least that each tool can be called with, for the cafe."""
    return {
        "list_accounts": {},
        "instagram_account_insights": {"account_id": CAFE},
        "instagram_media": {"account_id": CAFE},
        "instagram_media_insights": {"account_id": CAFE, "media_id": post_of(meta, CAFE)},
        "instagram_stories": {"account_id": CAFE},
        "meta_ads_insights": {"account_id": CAFE_ADS},
        "ga4_report": {"property_id": CAFE_SITE},
        "ga4_realtime": {"property_id": CAFE_SITE},
        "ga4_metadata": {"property_id": CAFE_SITE},
    }


def post_of(meta, account):
    return meta.nodes[account].media[0].fields["id"]


def http_event(path, body, headers=None, method="POST"):
    usual = {"accept": "application/json", "content-type": "application/json", "host": "api.test"}
    return {
        "version": "2.0",
        "rawPath": path,
        "headers": usual | (headers or {}),
        "requestContext": {"http": {"method": method, "path": path, "sourceIp": "203.0.113.7"}},
        "body": body if isinstance(body, str) else json.dumps(body),
    }


def tool_call(tool, arguments):
    parameters = {"name": tool, "arguments": arguments}
    return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": parameters}


class Reply(dict):
    """A tool's JSON, with the `text` it came as and whether it `failed`."""

    def __init__(self, http_reply):
        assert http_reply["statusCode"] == 200, http_reply
        result = json.loads(http_reply["body"])["result"]
        self.text, self.failed = result["content"][0]["text"], result["isError"]
        super().__init__(json.loads(self.text))

    @property
    def responses(self):
        return [each["response"] for each in self["results"] if "response" in each]

    @property
    def errors(self):
        parts = [self, *self.get("results", [])]
        return [part["error"] for part in parts if "error" in part]

    @property
    def kinds(self):
        return [error["kind"] for error in self.errors]


@dataclass
class Tenant:
    world: object
    key: str

    def post(self, body, **options):
        return self.world.invoke("mcp", http_event(f"/t/{self.key}/mcp", body, **options))

    def __call__(self, tool, **arguments):
        return Reply(self.post(tool_call(tool, arguments)))

    def pages(self, tool, **arguments):
        pages = [self(tool, **arguments)]
        while cursor := pages[-1].get("next_cursor"):
            assert len(pages) < 200
            pages.append(self(tool, **arguments, cursor=cursor))
        return pages


class Agency:
    def __init__(self, world):
        self.world = world
        self.runtime = world.runtime("mcp", as_operator=True)
        self.grants = Grants(self.runtime)
        self.meta = world.web.hosts["meta.test"] = SampleMeta(world.clock, "https://meta.test")
        self.ga4 = world.web.hosts["ga4.test"] = SampleGa4(world.clock, "https://ga4.test")
        stock(self.meta, self.ga4)
        self.store_credentials()

    def store_credentials(self):
        MetaCredential.parse(self.meta.credentials(), self.meta.url).store(self.runtime.vault)
        GoogleCredential.parse(self.ga4.credentials(), self.ga4.url).store(self.runtime.vault)
        self.grants.note_new_credential()

    def tenant(self, name, scopes=()):
        if scopes:
            self.grant(name, scopes)
        return Tenant(self.world, self.grants.issue_key(name))

    def grant(self, name, scopes):
        self.world.invoke("grant", {"tenant": name, "scopes": scopes})

    def answer(self, path_end, reply, host="meta.test"):
        """Has a sample give `reply`, or what that function returns, for one path."""
        usual = self.world.web.hosts[host]

        def app(request):
            if not request.url.partition("?")[0].endswith(path_end):
                return usual(request)
            return reply(request) if callable(reply) else reply

        self.world.web.hosts[host] = app
