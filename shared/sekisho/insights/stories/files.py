"""Downloading a story's image or video, whose link expires in days."""

import re
from typing import IO
from urllib.parse import urljoin

from sekisho.core.clock import Deadline
from sekisho.core.errors import Unavailable
from sekisho.core.messages import Request
from sekisho.core.outbound import Outbound

MAX_FILE_BYTES = 200 * 2**20  # twice the largest video that Instagram accepts as a story

_LONGEST_DOWNLOAD_S = 120
_MOST_HOPS = 4
# A stored file is served as it is typed, so nothing that a browser would run keeps its type.
_HARMLESS_TYPE = re.compile(r"image/(?!svg)[\w.-]+|video/[\w.-]+", re.ASCII)


def download(http: Outbound, url: str, file: IO[bytes], deadline: Deadline) -> str:
    """Write the body to `file` and give its content type. No credential goes with the request."""
    for _ in range(_MOST_HOPS):
        timeout_s = min(deadline.remaining_s, _LONGEST_DOWNLOAD_S)
        asked = http.stream(Request("GET", url), timeout_s=timeout_s, max_bytes=MAX_FILE_BYTES)
        with asked as (reply, chunks):
            if reply.status == 200:
                for chunk in chunks:
                    file.write(chunk)
                if not file.tell():  # a stored file is never fetched again
                    raise Unavailable("the media file's link answered with an empty body")
                stated = reply.header("Content-Type").partition(";")[0].strip().lower()
                return stated if _HARMLESS_TYPE.fullmatch(stated) else "application/octet-stream"
        if not (300 <= reply.status < 400 and reply.header("Location")):
            raise Unavailable(f"the media file's link answered HTTP {reply.status}")
        url = urljoin(url, reply.header("Location"))
    raise Unavailable("the media file's link redirects too many times")
