"""A publisher's own domain as a CloudFront distribution tenant with a managed certificate.

Each step starts from what CloudFront reports, and nothing else is remembered. So it can be cut
short, repeated or resumed at any point.
"""

from typing import Any

from sekisho.core.aws import AwsError, call
from sekisho.core.ids import digest
from sekisho.core.runtime import Runtime
from sekisho.crawl.onboarding.hosting import dns_instruction, starting_point
from sekisho.crawl.sites import CertificateValidation, Hosting, HostingStatus, Site, SiteStatus

_ISSUED, _PENDING = "issued", "pending-validation"


class Tenants:
    def __init__(self, runtime: Runtime) -> None:
        self._settings = runtime.settings
        self._runtime = runtime

    def advance(self, site: Site) -> Hosting:
        """Bring the tenant one step nearer to what the site needs."""
        start = starting_point(site, self._settings)
        if start.status is HostingStatus.UNAVAILABLE:
            return start
        if site.status is not SiteStatus.ACTIVE:
            self._disable(site)
            return Hosting(HostingStatus.UNAVAILABLE, "The site is suspended.")
        if start.status is HostingStatus.NEEDS_ORIGIN:
            self._disable(site)
            return start
        try:
            return self._certify(site)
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

    def _disable(self, site: Site) -> None:
        found = self._read("get_distribution_tenant", site)
        if found and found["DistributionTenant"]["Enabled"]:
            self._update(site, found, Enabled=False)

    def _create(self, site: Site) -> Hosting:
        self._call(
            "create_distribution_tenant",
            Name=self._name(site),
            ManagedCertificateRequest=_certificate_request(site),
            **self._wanted(site),
        )
        return Hosting(HostingStatus.WAITING_FOR_CERTIFICATE, "A certificate has been requested.")

    def _certify(self, site: Site) -> Hosting:
        # In this order, because asking about the certificate can change the tenant's ETag.
        details = self._read("get_managed_certificate_details", site)
        if not (found := self._read("get_distribution_tenant", site)):
            return self._create(site)
        tenant = found["DistributionTenant"]
        certificate = details.get("ManagedCertificateDetails", {})
        if _requested_the_other_way(site, tenant, certificate):
            self.release(site)  # a tenant takes no second request while its first is pending
            return Hosting(
                HostingStatus.WAITING_FOR_CERTIFICATE, "The certificate is being requested again."
            )

        changes = _certificate_changes(site, tenant, certificate)
        stored = {each["Name"]: each["Value"] for each in tenant.get("Parameters", [])}
        if changes or stored != _parameters(site) or not tenant["Enabled"]:
            tenant = self._update(site, found, **changes)["DistributionTenant"]

        if certificate.get("CertificateStatus") != _ISSUED:
            advice = self._how_to_validate(site, certificate)
            return Hosting(HostingStatus.WAITING_FOR_CERTIFICATE, advice)
        if any(domain.get("Status") != "active" for domain in tenant["Domains"]):
            return Hosting(HostingStatus.WAITING_FOR_DNS, dns_instruction(site, self._settings))
        cname = self._settings.text("GATEWAY_CNAME")
        return Hosting(HostingStatus.READY, f"{site.domain} is served wherever DNS says {cname}.")

    def _how_to_validate(self, site: Site, certificate: dict[str, Any]) -> str:
        redirects = [
            f"redirect {token['RedirectFrom']} to {token['RedirectTo']}"
            for token in certificate.get("ValidationTokenDetails", [])
            if certificate.get("ValidationTokenHost") == CertificateValidation.SELF_HOSTED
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


def _requested_the_other_way(
    site: Site, tenant: dict[str, Any], certificate: dict[str, Any]
) -> bool:
    """Whether the publisher changed `certificate_validation` while a first request was pending."""
    return (
        certificate.get("CertificateStatus") == _PENDING
        and certificate.get("ValidationTokenHost") not in (None, site.certificate_validation)
        and "Certificate" not in tenant.get("Customizations", {})
    )


def _certificate_changes(
    site: Site, tenant: dict[str, Any], certificate: dict[str, Any]
) -> dict[str, Any]:
    status = certificate.get("CertificateStatus")
    if status == _PENDING:
        return {}
    if status != _ISSUED:
        return {"ManagedCertificateRequest": _certificate_request(site)}
    # CloudFront issues the certificate, but leaves it to us to attach it.
    own = tenant.get("Customizations", {})
    wanted = own | {"Certificate": {"Arn": certificate["CertificateArn"]}}
    return {} if own == wanted else {"Customizations": wanted}


def _certificate_request(site: Site) -> dict[str, str]:
    return {
        "ValidationTokenHost": site.certificate_validation.value,
        "PrimaryDomainName": site.domain,
    }
