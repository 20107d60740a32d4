"""Outside programs that some tests need."""

import os
import shutil

import pytest


def program(name, how_to_get_it):
    """Its path, from SEKISHO_<NAME> or PATH. Without it a test is skipped, except in CI."""
    variable = "SEKISHO_" + name.upper().replace(".", "_")
    if path := os.environ.get(variable) or shutil.which(name):
        return path
    reason = f"needs {name} on PATH or in {variable}: {how_to_get_it}"
    return (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
