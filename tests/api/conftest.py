from tests.support.accounts import api, txt

__all__ = ["api", "txt"]
