"""Where a question goes: a platform, a model and how to call it."""

import re
from decimal import Decimal
from enum import StrEnum
from typing import Annotated

import msgspec

from sekisho.core.errors import Invalid

_MAX_PRICE_USD = 100_000
_BASE_URL = re.compile(r"https?://[\w.\[\]:-]+(/[\w.~%:@/-]*)?", re.ASCII)
_AWS_REGION = re.compile(r"[a-z]{2,4}(-[a-z]+)+-[0-9]")
_GROUNDED_NOVA = re.compile(r"us\.amazon\.nova-(2|premier)-")


class Platform(StrEnum):
    OPENAI = "openai"
    ANTHROPIC = "anthropic"
    GEMINI = "gemini"
    PERPLEXITY = "perplexity"
    XAI = "xai"
    DEEPSEEK = "deepseek"
    BEDROCK = "bedrock"
    OPENAI_COMPATIBLE = "openai_compatible"


_BASES = {
    Platform.OPENAI: "https://api.openai.com/v1",
    Platform.ANTHROPIC: "https://api.anthropic.com/v1",
    Platform.GEMINI: "https://generativelanguage.googleapis.com/v1beta",
    Platform.PERPLEXITY: "https://api.perplexity.ai/v1",
    Platform.XAI: "https://api.x.ai/v1",
    Platform.DEEPSEEK: "https://api.deepseek.com",
    Platform.BEDROCK: "https://bedrock-runtime.{region}.amazonaws.com",
}
_WITHOUT_SEARCH = (Platform.DEEPSEEK, Platform.OPENAI_COMPATIBLE)


class Price(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """US dollars per million tokens, and per thousand searches."""

    input_usd: Decimal
    output_usd: Decimal
    cached_input_usd: Decimal | None = None
    search_usd: Decimal | None = None

    def __post_init__(self) -> None:
        for name, usd in msgspec.structs.asdict(self).items():
            if usd is not None and not (Decimal(usd).is_finite() and 0 <= usd <= _MAX_PRICE_USD):
                raise Invalid(f"{name} must be between 0 and {_MAX_PRICE_USD:,}")


class Route(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    platform: Platform
    model: str
    api_key: str = ""
    base_url: str = ""
    web_search: bool | None = None
    max_output_tokens: Annotated[int, msgspec.Meta(ge=16, le=1_000_000)] | None = None
    max_searches: Annotated[int, msgspec.Meta(ge=1, le=100)] = 8
    aws_region: str = ""
    interactions: bool = False
    price: Price | None = None

    def __post_init__(self) -> None:
        for name in ("model", "api_key", "base_url", "aws_region"):  # all are pasted in
            msgspec.structs.force_setattr(self, name, getattr(self, name).strip())
        if not (self.model and self.model.isprintable()):
            raise Invalid("model must be the platform's name for a model")
        if not re.fullmatch(r"[!-~]*", self.api_key):
            raise Invalid("api_key holds a space or a character that is not ASCII")
        if self.base_url and not _BASE_URL.fullmatch(self.base_url):
            raise Invalid("base_url must be an http or https URL with no user name or query")
        if self.platform == Platform.OPENAI_COMPATIBLE and not self.base_url:
            raise Invalid("the platform openai_compatible needs a base_url")
        if self.web_search and self.platform in _WITHOUT_SEARCH:
            raise Invalid(f"the platform {self.platform} has no web_search to turn on")
        if self.aws_region and self.platform != Platform.BEDROCK:
            raise Invalid("aws_region is only for the platform bedrock")
        if self.aws_region and not _AWS_REGION.fullmatch(self.aws_region):
            raise Invalid("aws_region must be written like us-east-1")
        if self.interactions and self.platform != Platform.GEMINI:
            raise Invalid("interactions is only for the platform gemini")

    def __repr__(self) -> str:
        return f"Route({self.platform}, {self.model})"  # never the key

    @property
    def needs_key(self) -> bool:
        """Bedrock can use the function's role, and a server of one's own may be open."""
        return not self.base_url and self.platform != Platform.BEDROCK

    @property
    def searches(self) -> bool:
        if self.web_search is not None:
            return self.web_search
        if self.platform == Platform.BEDROCK:
            return bool(_GROUNDED_NOVA.search(self.model))
        # Google's terms forbid reselling grounded results, so an operator has to opt in.
        return self.platform not in (Platform.GEMINI, *_WITHOUT_SEARCH)

    def url(self, path: str) -> str:
        """A `base_url` may already end with the path."""
        own = _BASES.get(self.platform, "").format(region=self.aws_region)
        base = self.base_url.rstrip("/").removesuffix(path)
        # Some vendors' SDKs take their host without the version, so that is what people copy.
        is_own = not base or own.startswith(f"{base}/")
        return (own if is_own else base) + path
