"""Serves a sample AI platform on loopback, so that a gateway can be tried without an API key."""

import signal
from contextlib import suppress

from sekisho.sandbox.samples.provider import SampleProvider
from sekisho.sandbox.serving import serve

MODEL = """\
[models.chatgpt]
platform = "openai"
model = "sample"
api_key = "sample-key"
base_url = "{url}/v1"
"""

with serve(SampleProvider()) as url, suppress(KeyboardInterrupt):
    print("# Add this to the end of your partner's file. Ctrl-C stops the platform.")
    print(MODEL.format(url=url), flush=True)
    signal.pause()
