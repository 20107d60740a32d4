import subprocess
import sys


def test_a_json_call_loads_neither_the_dashboard_nor_what_only_proofs_need():
    script = """
import json, sys
from functions.api.handler import connect
from sekisho.core.runtime import Runtime

runtime = Runtime.real({"STACK_NAME": "test"})
http = {"method": "GET", "path": "/v1/crawlers", "sourceIp": "203.0.113.7"}
event = {"version": "2.0", "headers": {}, "requestContext": {"http": http}}
assert connect(runtime)(event, None)["statusCode"] == 200
loaded = {"jinja2", "babel", "sekisho.api.dashboard.app", "dns", "jwt"} & sys.modules.keys()
assert not loaded, loaded
"""
    subprocess.run([sys.executable, "-c", script], check=True)
