"""How a partner's gateway is spoken to. The defaults are `docs/partner-protocol.md`."""

import re
from typing import Annotated, Any, Literal

import jmespath
from jmespath.exceptions import JMESPathError
from jmespath.functions import Functions
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from sekisho.feed.providers.answers import ErrorCode

MAX_TIMEOUT_S = 30


class Section(BaseModel):
    """A table of a partner's file. A misspelt key is a mistake, never a default."""

    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True)


def pick(expression: str, document: object) -> Any:
    """What a JMESPath expression finds. None if it is empty, or the document has another shape."""
    try:
        return jmespath.search(expression, document) if expression else None
    except (JMESPathError, TypeError, ArithmeticError):
        return None


def _compiles(expression: str) -> str:
    try:
        nodes = [jmespath.compile(expression).parsed] if expression else []
    except (JMESPathError, RecursionError) as error:
        raise ValueError(f"is not JMESPath: {str(error).splitlines()[0].rstrip(':')}") from None
    for node in nodes:  # jmespath itself finds these only when it meets data
        nodes += [child for child in node["children"] if isinstance(child, dict)]
        if node["type"] == "function_expression" and node["value"] not in Functions.FUNCTION_TABLE:
            raise ValueError(f"calls {node['value']}(), which JMESPath does not have")
    return expression


def _path(*placeholders: str) -> AfterValidator:
    def check(path: str) -> str:
        if not re.fullmatch(r'([/?][!"$-~]*)?', path):
            raise ValueError("must begin with / and be ASCII, without spaces or #")
        for name in re.findall(r"\{([^}]*)\}?", path):
            if name not in placeholders:
                allowed = " and ".join(f"{{{each}}}" for each in placeholders) or "no placeholder"
                raise ValueError(f"has {{{name}}}, but takes {allowed}")
        return path

    return AfterValidator(check)


def lower(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


Expression = Annotated[str, Field(max_length=2000), AfterValidator(_compiles)]
Required = Annotated[Expression, Field(min_length=1)]
Status = Annotated[int, Field(ge=200, le=599)]
WriteMethod = Annotated[Literal["put", "post", "patch"], BeforeValidator(lower)]


class Pull(Section):
    method: Annotated[Literal["get", "post"], BeforeValidator(lower)] = "get"
    path: Annotated[str, _path("limit")] = "/tasks?limit={limit}"
    body: Expression = ""
    page_size: int = Field(default=50, ge=1, le=500)
    tasks: Required = "tasks"
    empty_statuses: tuple[Status, ...] = (204,)
    empty_when: Expression = ""


class Fields(Section):
    task_id: Required = "taskId"
    model: Required = "model"
    prompt: Required = "prompt"
    brand: Expression = "brand"
    region: Expression = "region"
    language: Expression = "language"
    deadline: Expression = "deadline"


class Submit(Section):
    method: WriteMethod = "put"
    path: Annotated[str, _path("task_id", "key")] = "/tasks/{task_id}/result"
    body: Required = "merge(task, result)"
    accepted: Required = "accepted"
    rejected: Expression = ""
    busy: Expression = ""
    idempotent: bool = False


class Batch(Section):
    method: WriteMethod = "post"
    path: Annotated[str, _path()]
    size: int = Field(default=20, ge=2, le=100)
    body: Required = "{results: results}"
    acks: Required = "results"
    ack_id: Required = "taskId"


class Receipt(Section):
    path: Annotated[str, _path("task_id", "key")]
    delivered: Required = "accepted"
    missing: Expression = ""
    missing_statuses: tuple[Status, ...] = ()


class Protocol(Section):
    auth_header: str = Field(default="Authorization", pattern=r"^[A-Za-z0-9_-]+$")
    auth_scheme: str | None = Field(default=None, pattern=r"^[!-~]*$")
    timeout_s: int = Field(default=15, ge=1, le=MAX_TIMEOUT_S)
    pull: Pull = Pull()
    fields: Fields = Fields()
    submit: Submit = Submit()
    batch: Batch | None = None
    receipt: Receipt | None = None
    error_codes: dict[ErrorCode, str | int] = {}

    def authorization(self, token: str) -> tuple[str, str]:
        usual = "Bearer" if self.auth_header.lower() == "authorization" else ""
        scheme = usual if self.auth_scheme is None else self.auth_scheme
        return self.auth_header, f"{scheme} {token}".lstrip()
