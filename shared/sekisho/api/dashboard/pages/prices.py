"""A site's policy, its rules for crawlers and its prices: one form, saved as a whole.

Fields are named as the API's errors name them, so that an error finds its field.
"""

from collections.abc import Mapping

from fastapi import APIRouter, Response

from sekisho.api.dashboard.guards import OwnSite, Visiting
from sekisho.api.views import COMPANY_BY_MODEL, unknown_crawlers
from sekisho.core.errors import Invalid
from sekisho.core.money import to_yen
from sekisho.crawl.crawlers import CRAWLERS
from sekisho.crawl.onboarding.forms import SiteChange
from sekisho.crawl.onboarding.publishers import Publishers
from sekisho.crawl.pricing import Tariff
from sekisho.crawl.sites import Site

router = APIRouter(prefix="/sites/{site_id}/prices")

_EMPTY_ROWS = 2


@router.get("")
def prices(visit: Visiting, site: OwnSite) -> Response:
    rows = _typed_paths(visit.form) if visit.posted else _stored_paths(site)
    models = COMPANY_BY_MODEL | dict.fromkeys(unknown_crawlers(site), "")
    return visit.page(
        "prices",
        site=site,
        tariff=Tariff.of(visit.runtime.settings),
        models=models,
        model_names={model: model for model in models},
        crawlers=[each for each in CRAWLERS if each.token.lower() not in COMPANY_BY_MODEL],
        path_rows=rows + [{}] * _EMPTY_ROWS,
    )


@router.post("/save")
def save_prices(visit: Visiting, site: OwnSite) -> Response:
    visit.if_refused(prices, site)
    form = visit.form
    by_model, rules = _under("pricing_overrides", form), _under("crawler_rules", form)
    if other := _under("other", form):
        if not (name := other.get("model")) or len(other) == 1:
            raise Invalid("another model needs its name, and a price or a rule")
        by_model |= {name: other["price"]} if "price" in other else {}
        rules |= {name: other["rule"]} if "rule" in other else {}
    change = SiteChange.model_validate(
        {
            "policy": form.get("policy", ""),
            "pricing_overrides": by_model,
            "crawler_rules": rules,
            "path_prices": _typed_paths(form),
        }
    )
    Publishers(visit.runtime).edit(site.id, change)
    return visit.done("prices")


def _under(group: str, form: Mapping[str, str]) -> dict[str, str]:
    """The fields named `group.<name>` that were filled in, by name."""
    return {
        name.removeprefix(f"{group}."): value
        for name, value in form.items()
        if name.startswith(f"{group}.") and value.strip()
    }


def _typed_paths(form: Mapping[str, str]) -> list[dict[str, str]]:
    rows: dict[str, dict[str, str]] = {}
    for name, value in _under("path_prices", form).items():
        place, _, column = name.partition(".")
        rows.setdefault(place, {})[column] = value
    return [row for row in rows.values() if row.keys() != {"crawler_model"}]


def _stored_paths(site: Site) -> list[dict[str, str]]:
    return [
        {
            "pattern": price.pattern,
            "price_jpy": str(to_yen(price.price_micro_yen)),
            "crawler_model": price.crawler_model,
        }
        for price in site.path_prices
    ]
