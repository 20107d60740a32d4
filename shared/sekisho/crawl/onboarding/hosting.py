"""The two ways to a site, and what its publisher has to do before moving DNS."""

import ipaddress

from sekisho.core.settings import Settings
from sekisho.crawl.onboarding.addresses import host_of
from sekisho.crawl.sites import Hosting, HostingStatus, Site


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
