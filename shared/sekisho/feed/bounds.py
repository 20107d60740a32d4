"""How hard each AI platform may be pressed, as the stack's parameters set it."""

from sekisho.core.settings import Settings


def tasks_per_executor(settings: Settings, platform: str) -> int:
    return _bound(settings.text("FEED_TASKS_PER_EXECUTOR"), platform)


def requests_per_minute(settings: Settings, platform: str) -> int:
    return _bound(settings.text("FEED_REQUESTS_PER_MINUTE"), platform)


def _bound(setting: str, platform: str) -> int:
    """From a bound for all, and its exceptions: `1200,anthropic=50`."""
    usual, *exceptions = setting.replace(" ", "").split(",")
    return int(dict(each.split("=") for each in exceptions).get(platform, usual))
