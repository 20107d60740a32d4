"""MiniStack as a child process: on loopback, with IAM enforced, and gone when we are."""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from sekisho.core.errors import Unavailable
from sekisho.core.stack import LOCAL_REGION
from sekisho.sandbox.serving import LOOPBACK, free_port

_START_S = 60

# All that the emulator and its functions see of the user's environment. No AWS_ name is here.
_INHERITED = ("PATH", "PYTHONPATH", "LANG", "LC_ALL", "LD_LIBRARY_PATH", "SSL_CERT_FILE")


@contextmanager
def emulator(log_path: Path) -> Iterator[str]:
    """Run an empty emulator until the block ends, and give its endpoint."""
    port = free_port()
    with TemporaryDirectory(prefix="sekisho-") as scratch, log_path.open("wb") as log:
        process = subprocess.Popen(
            [sys.executable, "-m", __name__],
            cwd=scratch,
            env=_environment(port, scratch),
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        with process:
            try:
                _wait_until_listening(process, port, log_path)
                yield f"http://{LOOPBACK}:{port}"
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)


def _environment(port: int, scratch: str) -> dict[str, str]:
    return {name: os.environ[name] for name in _INHERITED if name in os.environ} | {
        "HOME": scratch,
        "TMPDIR": scratch,
        "AUTH": "true",
        "BIND_HOST": LOOPBACK,
        "GATEWAY_PORT": str(port),
        "MINISTACK_REGION": LOCAL_REGION,
        "SFTP_ENABLED": "0",
        "IOT_MTLS_ENABLED": "0",
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


def _wait_until_listening(process: subprocess.Popen[bytes], port: int, log_path: Path) -> None:
    give_up_at = time.monotonic() + _START_S
    while process.poll() is None and time.monotonic() < give_up_at:
        with suppress(OSError), socket.create_connection((LOOPBACK, port), timeout=1):
            return
        time.sleep(0.02)
    raise Unavailable(f"the emulator did not start:\n{log_path.read_text()[-2000:]}")


def _end_with_parent() -> None:
    """The parent's pipe closes however it dies, SIGKILL included."""
    sys.stdin.buffer.read()
    os.killpg(0, signal.SIGKILL)


def _honour_batch_sizes() -> None:
    """The pinned MiniStack gives a function 10 messages at most, whatever its mapping says."""
    from ministack.services import sqs

    receive_ten = sqs._receive_messages_for_esm

    def receive(url: str, most: int) -> list[object]:
        batch = list(receive_ten(url, most))
        if 0 < len(batch) < int(most):
            with sqs._queues_lock:
                queue = sqs._get_q(url)
                hidden_s = int(queue["attributes"]["VisibilityTimeout"])
                batch += sqs._collect_msgs(queue, int(most) - len(batch), hidden_s)
        return batch

    sqs._receive_messages_for_esm = receive


if __name__ == "__main__":
    from ministack.app import main

    _honour_batch_sizes()
    threading.Thread(target=_end_with_parent, daemon=True).start()
    main()
