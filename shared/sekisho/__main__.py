"""The `sekisho` command. Its libraries are extras, to keep them out of the Lambda layer."""

import sys


def main() -> None:
    try:
        from sekisho.cli.main import run

        run(sys.argv[1:])
    except ModuleNotFoundError as error:
        sys.exit(f'sekisho: {error.name} is missing; install with pip install ".[local]"')


if __name__ == "__main__":
    main()
