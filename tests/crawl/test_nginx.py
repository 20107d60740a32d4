"""The same generated requests to a real nginx, directly and through the deployed gateway."""

import random
import socket
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest

from sekisho.core.messages import Request
from sekisho.crawl.sites import PathPrice
from sekisho.sandbox.serving import free_port
from tests.support.crawl import add_key, add_site
from tests.support.programs import program
from tests.support.waiting import eventually

CONFIG = r"""
daemon off; master_process off; pid nginx.pid; error_log stderr crit;
events {}
http {
  access_log off; client_max_body_size 4m;
  client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp;
  uwsgi_temp_path tmp; scgi_temp_path tmp;
  types { text/html html; image/png png; text/plain txt; }
  gzip on; gzip_proxied any; gzip_vary on;
  server {
    listen 127.0.0.1:PORT; root www;
    location /echo { return 200 "$request_method $request_uri $content_type $content_length
      $http_cookie $http_authorization $http_x_note $http_accept_encoding"; }
    location /cookies {
      add_header Set-Cookie "a=1; Expires=Wed, 21 Oct 2037 07:28:00 GMT";
      add_header Set-Cookie "b=2; HttpOnly";
      add_header X-Twice 1; add_header X-Twice 2;
      add_header Content-Disposition 'inline; filename="関所.txt"';
      return 200 "set";
    }
    location /moved { return 301 /page.html?from=%2Fmoved; }
    location /private { add_header WWW-Authenticate 'Basic realm="x"' always; return 401; }
    location /nothing { return 204; }
    location /broken { return 503; }
    location /uploads/ { dav_methods PUT; create_full_put_path on; }
  }
}
"""
FILES = {
    "page.html": ("<p>関所</p>" * 500).encode(),
    "image.png": random.Random(0).randbytes(300_000),
    "a b%2F関所?.txt": "関所".encode("shift_jis"),
    "empty.txt": b"",
    "robots.txt": b"User-agent: *\n",
    "folder/index.html": b"a folder",
    "premium/index.html": b"premium",
    ".well-known/security.txt": b"Contact: none",
}
TARGETS = [
    *["/page.html", "/image.png", "/empty.txt", "/folder", "/folder/", "//folder/./../page.html"],
    *[
        "/a%20b%252F%E9%96%A2%E6%89%80%3F.txt",
        "/echo/a%2Fb%3F%23;c",
        "/echo//%e9%96%a2/+",
        "/echo/%ff",
    ],
    *["/cookies", "/moved", "/private", "/nothing", "/broken", "/missing", "/robots.txt"],
]
QUERIES = ["", "", "?", "?a=1&a=2&b&a=", "?q=a+b%20c%26%3D&z=1&b=2", "?x=|{}[];%zz"]
HEADERS = [
    ("Accept-Encoding", "gzip"),
    ("Range", "bytes=2-5"),
    ("Range", "bytes=900000-"),
    ("If-None-Match", "*"),
    ("If-Match", '"other"'),
    ("Cookie", "b=2; a=1"),
    ("Authorization", "Bearer theirs"),
    ("X-Note", "a,  b"),
    ("X-Note", "関所".encode().decode("latin-1")),
]
# The table of differences in docs/crawl.md.
DIFFERENT = {
    *["connection", "transfer-encoding", "date", "cache-control", "apigw-requestid"],
    *["x-hackii-crawl-id", "x-hackii-charge-status", "crawler-charged", "content-length", "link"],
}


@pytest.fixture(scope="module")
def nginx():
    path, port = program("nginx", "install your system's nginx package"), free_port()
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder, "www")
        for name, content in FILES.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(content)
        Path(folder, "nginx.conf").write_text(CONFIG.replace("PORT", str(port)), "utf-8")

        def listening():
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                return True

        with subprocess.Popen([path, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as process:
            try:
                eventually(listening, 10)
                yield f"http://127.0.0.1:{port}", root
            finally:
                process.kill()


@pytest.fixture(scope="module")
def fetch(sandbox, nginx):
    operator = sandbox.stack.runtime("proxy")
    add_site(operator, "nginx.example", nginx[0], path_prices=(PathPrice("/premium/", 9_000_000),))
    _, secret = add_key(operator, free_tier_limit=0, key_rps=10_000, ip_rpm=1_000_000)

    def send(method, target, headers=(), body=b"", *, direct=False):
        ours = [] if direct else [("Host", "nginx.example"), ("X-HackII-API-Key", secret)]
        url = (nginx[0] if direct else sandbox.edge_url) + target
        return operator.http.send(Request(method, url, [*ours, *headers], body), timeout_s=60)

    return send


def comparable(reply):
    lines = {}
    for name, value in reply.headers:
        if name.lower() not in DIFFERENT:
            lines.setdefault(name.lower(), []).append(value)
    joined = {name: v if name == "set-cookie" else ", ".join(v) for name, v in lines.items()}
    return reply.status, joined, reply.body


def test_the_gateway_gives_the_same_status_headers_and_bytes(fetch):
    chance, statuses = random.Random(4), set()
    for _ in range(200):
        method = chance.choice(["GET"] * 6 + ["HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"])
        headers = dict(chance.sample(HEADERS, chance.randint(0, 2)))
        body = b""
        if method in ("POST", "PUT", "PATCH"):
            body = chance.randbytes(chance.choice([0, 1, 500]))
            headers["Content-Type"] = chance.choice(["text/plain", "application/json", "image/png"])
        request = (method, chance.choice(TARGETS) + chance.choice(QUERIES), headers.items(), body)

        direct, proxied = fetch(*request, direct=True), fetch(*request)

        assert comparable(proxied) == comparable(direct), request
        statuses.add(direct.status)
    assert statuses >= {200, 204, 206, 301, 304, 401, 404, 405, 412, 416, 503}


def test_head_keeps_the_length_of_the_body(fetch):
    assert fetch("HEAD", "/image.png").header("content-length") == "300000"


@pytest.mark.parametrize("media_type", ["text/plain; charset=shift_jis", "application/json"])
def test_a_body_that_is_not_utf_8_reaches_the_origin_unchanged(fetch, nginx, media_type):
    body = "関所".encode("shift_jis") + random.Random(1).randbytes(1_000_000)

    assert fetch("PUT", "/uploads/a", [("Content-Type", media_type)], body).ok
    assert (nginx[1] / "uploads/a").read_bytes() == body


def test_however_a_page_is_spelled_it_costs_its_price(fetch):
    chance, served = random.Random(7), 0
    detours = ["/", "//", "/./", "/.well-known/../", "/robots.txt/%2e%2e/", "/x%2F..%2F", "/x//../"]
    for _ in range(40):
        target = "".join(chance.choices(detours, k=2)) + chance.choice(["premium", "%70remium"])
        reply = fetch("GET", target + chance.choice(["/", "%2F", "/.", "//index.html", "/x/.."]))
        if reply.body == b"premium":
            served += 1
            assert reply.header("crawler-charged") == "JPY 9", target
    assert served > 30
