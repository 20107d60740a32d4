"""The API as its users meet it: an HTTP client, in the world or against a live sandbox."""

import base64
from decimal import Decimal

import httpx

from sekisho.core import jsontext


def world_transport(world, address="203.0.113.7"):
    """Hands each request to the real handler, as API Gateway would."""

    def handle(request):
        event = {
            "version": "2.0",
            "rawQueryString": request.url.query.decode(),
            "headers": dict(request.headers),
            "requestContext": {
                "http": {"method": request.method, "path": request.url.path, "sourceIp": address}
            },
            "body": base64.b64encode(request.read()).decode(),
            "isBase64Encoded": True,
        }
        reply = world.invoke("api", event)
        body = reply.get("body", "")
        cookies = [("set-cookie", cookie) for cookie in reply.get("cookies", [])]
        return httpx.Response(
            reply["statusCode"],
            headers=[*reply.get("headers", {}).items(), *cookies],
            stream=httpx.ByteStream(
                base64.b64decode(body) if reply["isBase64Encoded"] else body.encode()
            ),
        )

    return httpx.MockTransport(handle)


class Api:
    """`api.get(path, token)` gives the JSON of a 2xx, or of the status that `expect` names."""

    def __init__(self, client, operator_token):
        self.client = client
        self.operator = operator_token

    @classmethod
    def in_world(cls, world, address="203.0.113.7"):
        transport = world_transport(world, address)
        client = httpx.Client(base_url="https://api.example", transport=transport)
        return cls(client, world.deployment.stack.operator_token)

    @classmethod
    def in_sandbox(cls, sandbox):
        client = httpx.Client(base_url=sandbox.api_url, timeout=40, trust_env=False)
        return cls(client, sandbox.stack.operator_token)

    def send(self, method, path, token=None, body=None):
        content = body if body is None or isinstance(body, bytes) else jsontext.dumps(body)
        return self.client.request(
            method, f"/v1{path}", headers=credentials(token), content=content
        )

    def call(self, method, path, token=None, body=None, expect=None):
        reply = self.send(method, path, token, body)
        assert reply.status_code == expect if expect else reply.is_success, reply.text
        return reply.json(parse_float=Decimal) if reply.content else None

    def get(self, *arguments, **options):
        return self.call("GET", *arguments, **options)

    def post(self, *arguments, **options):
        return self.call("POST", *arguments, **options)

    def put(self, *arguments, **options):
        return self.call("PUT", *arguments, **options)

    def patch(self, *arguments, **options):
        return self.call("PATCH", *arguments, **options)

    def site(self, domain="news.example", *, proven=True, **fields):
        token = self.operator if proven else None
        return self.post("/sites", token, site_form(domain, **fields))

    def key(self, *, approved=True, **fields):
        key = self.post("/api-keys", self.operator, key_form(**fields))
        if approved:
            key |= self.post(f"/api-keys/{key['api_key_id']}/approve", self.operator)
        return key


def credentials(token):
    if not token:
        return {}
    if token.startswith("hk_live_"):
        return {"X-HackII-API-Key": token}
    return {"Authorization": f"Bearer {token}"}


def site_form(domain="news.example", **fields):
    return {"domain": domain, "owner_email": "editor@news.example", "plan": "standard", **fields}


def key_form(**fields):
    return {
        "company_name": "Example AI",
        "contact_email": "crawl@ai.example",
        "crawler_models": ["openai_gpt"],
        "expected_monthly_crawls": 50_000,
        "billing_plan": "pay_as_you_go",
        **fields,
    }
