"""`sekisho insights ...`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sekisho.cli.options import Json, Local, StackName, chosen_stack
from sekisho.cli.output import printable, show, show_rows
from sekisho.core.errors import Invalid

if TYPE_CHECKING:
    from sekisho.insights.administration import Administration
    from sekisho.insights.grants import Tenant

app = typer.Typer(no_args_is_help=True)

Name = Annotated[str, typer.Argument(help="The tenant: one client, or the agency itself.")]
Scopes = Annotated[
    list[str], typer.Argument(help="instagram:ID, meta_ads:act_ID, ga4:ID, or 'SOURCE:*'.")
]

_MAX_FILE_BYTES = 64 * 1024


@app.command()
def source(
    name: Annotated[str, typer.Argument(metavar="meta|ga4")],
    credentials: Annotated[
        typer.FileBinaryRead,
        typer.Option(
            metavar="FILE",
            help="JSON: Meta's access_token and app_secret, or a Google service account's key. "
            "With -, standard input.",
        ),
    ],
    base_url: Annotated[
        str, typer.Option(metavar="URL", help="In place of the vendor's own address.")
    ] = "",
    local: Local = None,
    stack: StackName = None,
    as_json: Json = False,
) -> None:
    """Store the credential for Meta or GA4, in place of any earlier one."""
    from sekisho.insights.sources.credentials import Credential, GoogleCredential, MetaCredential

    kinds: dict[str, type[Credential]] = {"meta": MetaCredential, "ga4": GoogleCredential}
    if not (kind := kinds.get(name.strip().lower())):
        raise Invalid(f"the source is meta (for Instagram and Ads) or ga4, not {name!r}")
    if len(file := credentials.read(_MAX_FILE_BYTES + 1)) > _MAX_FILE_BYTES:
        raise Invalid(f"a credentials file is at most {_MAX_FILE_BYTES:,} bytes")
    credential = kind.parse(file, base_url)
    _administration(local, stack).store(credential)
    text = f"Stored the {kind.source} credential. `sekisho insights accounts` tries it."
    show({"source": kind.source}, text, as_json=as_json)


@app.command()
def accounts(local: Local = None, stack: StackName = None, as_json: Json = False) -> None:
    """Try the stored credentials, and list the accounts that can be granted."""
    found, failures = _administration(local, stack).accounts()
    rows = [
        {
            "scope": str(scope),
            "name": profile.get("username") or profile.get("name") or profile.get("displayName"),
        }
        for scope, profile in found.items()
    ]
    show_rows(rows, as_json=as_json, empty="No account was found.")
    for source, failure in failures.items():
        typer.echo(printable(f"{source}: {failure.kind}: {failure.message}"), err=True)
    if any(not failure.is_for_no_credential for failure in failures.values()):
        raise typer.Exit(1)


@app.command()
def tenant(name: Name, local: Local = None, stack: StackName = None, as_json: Json = False) -> None:
    """Make a tenant's secret URL. Again: replace it, keeping the tenant's grants."""
    issued = _administration(local, stack).issue_url(name)
    note = f"This is shown once. Any earlier URL of {issued['tenant']} has stopped working."
    show(issued, f"{issued['url']}\n\n{note}", as_json=as_json)


@app.command()
def grant(
    name: Name, scopes: Scopes, local: Local = None, stack: StackName = None, as_json: Json = False
) -> None:
    """Let a tenant see accounts."""
    added = _administration(local, stack).grant(name, scopes)
    text = f"Granted to {added['tenant']}: {' '.join(added['granted'])}"
    if not added["has_url"]:  # which is also how a misspelt name shows
        text += f"\n{added['tenant']} has no URL yet. `sekisho insights tenant` makes one."
    show(added, text, as_json=as_json)


@app.command()
def revoke(
    name: Name, scopes: Scopes, local: Local = None, stack: StackName = None, as_json: Json = False
) -> None:
    """Stop a tenant seeing accounts, from its next request. 'SOURCE:*' takes all of a source."""
    grants = _administration(local, stack).grants
    revoked = grants.revoke(name, scopes).scopes
    now = grants.tenant(name)
    text = f"Revoked from {now.name}: {' '.join(revoked)}\nIt now sees: {_in_words(now)}"
    show({**_described(now), "revoked": revoked}, text, as_json=as_json)


@app.command()
def tenants(local: Local = None, stack: StackName = None, as_json: Json = False) -> None:
    """List the tenants and what each sees."""
    found = sorted(_administration(local, stack).grants.tenants(), key=lambda each: each.name)
    rows = [_described(each) if as_json else _summarized(each) for each in found]
    show_rows(rows, as_json=as_json, empty="There are no tenants.")


def _administration(local: Path | None, stack: str | None) -> "Administration":
    from sekisho.insights.administration import Administration

    return Administration(chosen_stack(local, stack))


def _described(tenant: "Tenant") -> dict[str, object]:
    return {
        "tenant": tenant.name,
        "has_url": tenant.has_url,
        "scopes": [str(scope) for scope in tenant.access.granted()],
        "except": [str(scope) for scope in tenant.access.exceptions()],
    }


def _summarized(tenant: "Tenant") -> dict[str, object]:
    url = "made" if tenant.has_url else None
    return {"tenant": tenant.name, "url": url, "sees": _in_words(tenant)}


def _in_words(tenant: "Tenant") -> str:
    granted = " ".join(map(str, tenant.access.granted())) or "nothing"
    exceptions = " ".join(map(str, tenant.access.exceptions()))
    return f"{granted} except {exceptions}" if exceptions else granted
