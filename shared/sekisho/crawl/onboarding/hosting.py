"""A publisher's own domain as a CloudFront distribution tenant with a managed certificate.

Each step starts from what CloudFront reports, and nothing else is remembered. So it can be cut
short, repeated or resumed at any point.
"""

import ipaddress
from typing import Any

from sekisho.core.aws import AwsError, call
from sekisho.core.ids import digest
from sekisho.core.runtime import Runtime
from sekisho.core.settings import Settings
from sekisho.crawl.onboarding.addresses import host_of
from sekisho.crawl.sites import CertificateValidation, Hosting, HostingStatus, Site, SiteStatus

_ISSUED, _PENDING = "issued", "pending-validation"


def has_separate_origin(site: Site) -> bool:
    """CloudFront takes an origin by name only, and that name must not lead back to it."""
    host = host_of(site.origin)
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return host != site.domain
    return False


def path_entrance(site: Site, settings: Settings) -> str:
    return f"{settings.text('PATH_ENTRANCE_URL')}/{site.domain}/"


def dns_instruction(site: Site, settings: Settings) -> str:
    cname = f"point {site.domain} at {settings.text('GATEWAY_CNAME')} with a CNAME or ALIAS record"
    if has_separate_origin(site):
        return f"To meter every AI crawler, {cname}."
    return (
        "Do not move DNS yet: that needs a separate origin, a name of its own for your server such "
        f"as https://origin.{site.domain}. Set it, then {cname}. Until then, crawlers with a key "
        "reach the site through the path entrance."
    )


def starting_point(site: Site, settings: Settings) -> Hosting:
    """What can be said without asking CloudFront."""
    if not settings.optional("CONNECTION_GROUP_ID"):
        return Hosting(
            HostingStatus.UNAVAILABLE,
            "The sandbox has no CloudFront tenants or certificates. Its edge serves the domain to "
            "any request that names it in Host.",
        )
    if not has_separate_origin(site):
        return Hosting(HostingStatus.NEEDS_ORIGIN, dns_instruction(site, settings))
    return Hosting(HostingStatus.NOT_STARTED, "Set-up starts within a few minutes.")


class Tenants:
    def __init__(self, runtime: Runtime) -> None:
        self._settings = runtime.settings
        self._runtime = runtime

    def advance(self, site: Site) -> Hosting:
        """Bring the tenant one step nearer to what the site needs."""
        start = starting_point(site, self._settings)
        if start.status is HostingStatus.UNAVAILABLE:
            return start
        found = self._read("get_distribution_tenant", site)
        if site.status is not SiteStatus.ACTIVE or start.status is HostingStatus.NEEDS_ORIGIN:
            if found and found["DistributionTenant"]["Enabled"]:
                self._update(site, found, Enabled=False)
            suspended = Hosting(HostingStatus.UNAVAILABLE, "The site is suspended.")
            return start if site.status is SiteStatus.ACTIVE else suspended
        try:
            return self._certify(site, found) if found else self._create(site)
        except AwsError as error:
            return self._explained(site, error)

    def release(self, site: Site) -> bool:
        """Delete the tenant, which frees its domain for other distributions. False if not yet."""
        if not self._settings.optional("CONNECTION_GROUP_ID"):
            return True
        if not (found := self._read("get_distribution_tenant", site)):
            return True
        if found["DistributionTenant"]["Enabled"]:
            self._update(site, found, Enabled=False)
            return False
        try:
            identity = {"Id": found["DistributionTenant"]["Id"], "IfMatch": found["ETag"]}
            self._call("delete_distribution_tenant", **identity)
        except AwsError as error:
            if error.code != "ResourceNotDisabled":  # the disabling is still spreading
                raise
            return False
        return True

    def _create(self, site: Site) -> Hosting:
        self._call(
            "create_distribution_tenant",
            Name=self._name(site),
            ManagedCertificateRequest=_certificate_request(site),
            **self._wanted(site),
        )
        return Hosting(HostingStatus.WAITING_FOR_CERTIFICATE, "A certificate has been requested.")

    def _certify(self, site: Site, found: dict[str, Any]) -> Hosting:
        tenant = found["DistributionTenant"]
        details = self._read("get_managed_certificate_details", site)
        certificate = details.get("ManagedCertificateDetails", {})
        status = certificate.get("CertificateStatus")
        changes: dict[str, Any] = {}
        if status == _ISSUED:
            # CloudFront issues the certificate, but leaves it to us to attach it.
            own = tenant.get("Customizations", {})
            if own.get("Certificate") != (issued := {"Arn": certificate["CertificateArn"]}):
                changes["Customizations"] = own | {"Certificate": issued}
        elif status != _PENDING:
            changes["ManagedCertificateRequest"] = _certificate_request(site)
        stored = {each["Name"]: each["Value"] for each in tenant.get("Parameters", [])}
        if changes or stored != _parameters(site) or not tenant["Enabled"]:
            tenant = self._update(site, found, **changes)["DistributionTenant"]

        if status != _ISSUED:
            return Hosting(HostingStatus.WAITING_FOR_CERTIFICATE, self._awaited(site, certificate))
        if any(domain.get("Status") != "active" for domain in tenant["Domains"]):
            return Hosting(HostingStatus.WAITING_FOR_DNS, dns_instruction(site, self._settings))
        cname = self._settings.text("GATEWAY_CNAME")
        return Hosting(HostingStatus.READY, f"{site.domain} is served wherever DNS says {cname}.")

    def _awaited(self, site: Site, certificate: dict[str, Any]) -> str:
        redirects = [
            f"redirect {token['RedirectFrom']} to {token['RedirectTo']}"
            for token in certificate.get("ValidationTokenDetails", [])
            if certificate["ValidationTokenHost"] == CertificateValidation.SELF_HOSTED
        ]
        if redirects:
            return f"To get the certificate before moving DNS, {' and '.join(redirects)}."
        return (
            f"The certificate follows once DNS has moved. {dns_instruction(site, self._settings)}"
        )

    def _explained(self, site: Site, error: AwsError) -> Hosting:
        """The refusals that concern this one site. Any other is the operator's to see to."""
        cname = self._settings.text("GATEWAY_CNAME")
        if error.code == "CNAMEAlreadyExists":
            return Hosting(
                HostingStatus.FAILED,
                f"Another CloudFront distribution has {site.domain}. Remove the name from it.",
            )
        if error.code != "InvalidArgument":
            raise error
        if "ownership" in (reason := error.reply["Error"]["Message"]).lower():
            return Hosting(
                HostingStatus.WAITING_FOR_DNS,
                f"CloudFront wants to see {site.domain} pointed at {cname}, or a TXT record at "
                f"_cf-challenge.{site.domain} that holds {cname}.",
            )
        self._runtime.telemetry.warning("CloudFront refused a site", site_id=site.id, reason=reason)
        self._runtime.telemetry.count("TenantsRefused")
        return Hosting(HostingStatus.FAILED, f"CloudFront refused the site: {reason}")

    def _update(self, site: Site, found: dict[str, Any], **changes: Any) -> Any:
        tenant = found["DistributionTenant"]
        kept = {"Customizations": tenant["Customizations"]} if tenant.get("Customizations") else {}
        request = self._wanted(site) | kept | changes
        return self._call(
            "update_distribution_tenant", Id=tenant["Id"], IfMatch=found["ETag"], **request
        )

    def _wanted(self, site: Site) -> dict[str, Any]:
        return {
            "DistributionId": self._settings.text("DISTRIBUTION_ID"),
            "ConnectionGroupId": self._settings.text("CONNECTION_GROUP_ID"),
            "Domains": [{"Domain": site.domain}],
            "Parameters": [{"Name": n, "Value": value} for n, value in _parameters(site).items()],
            "Enabled": True,
        }

    def _name(self, site: Site) -> str:
        """By domain and not by site, so that a new owner takes over the tenant that is there."""
        return f"sekisho-{digest(self._settings.text('DISTRIBUTION_ID') + site.domain)[:32]}"

    def _read(self, operation: str, site: Site) -> dict[str, Any]:
        try:
            return dict(self._call(operation, Identifier=self._name(site)))
        except AwsError as error:
            if error.code == "EntityNotFound":
                return {}
            raise

    def _call(self, operation: str, **request: Any) -> Any:
        return call(self._runtime.aws("cloudfront"), operation, **request)


def _parameters(site: Site) -> dict[str, str]:
    return {"origin": site.origin, "policy": site.policy.value}


def _certificate_request(site: Site) -> dict[str, str]:
    return {
        "ValidationTokenHost": site.certificate_validation.value,
        "PrimaryDomainName": site.domain,
    }
