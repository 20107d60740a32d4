"""The `sekisho` command. Its libraries are extras, to keep them out of the Lambda layer."""

import atexit
import gc
import sys


def main() -> None:
    # At its defaults the collector takes a quarter of a command's time and frees almost nothing:
    # it scans the imports and each page of items again and again, and everything once more at exit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        from sekisho.cli.main import run

        run(sys.argv[1:])
    except ModuleNotFoundError as error:
        sys.exit(f'sekisho: {error.name} is missing; install with pip install ".[local]"')


if __name__ == "__main__":
    main()
