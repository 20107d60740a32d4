import pytest

from sekisho.core.errors import Unavailable
from sekisho.core.messages import Reply
from tests.support.cloudfront import Refusal, SampleCloudFront

CNAME = "d111.cloudfront.example"


class Crash(BaseException):
    pass


@pytest.fixture
def cloudfront(world):
    world.settings |= {"CONNECTION_GROUP_ID": "cg_1", "GATEWAY_CNAME": CNAME}
    world.clients["cloudfront"] = sample = SampleCloudFront()
    sample.pointed.add("news.example")
    return sample


@pytest.fixture
def site(api, cloudfront):
    return api.site(origin="https://origin.news.example")


@pytest.fixture
def step(api, world, site):
    def step(owner=site):
        world.clock.sleep(900)
        world.invoke("domains")
        return api.get("/sites/me", owner["owner_token"])["hosting"]

    return step


@pytest.fixture
def ready(cloudfront, step):
    step()
    cloudfront.settle_certificate("issued")
    assert step()["status"] == "ready"


def parameters(cloudfront):
    return {each["Name"]: each["Value"] for each in cloudfront.tenant["Parameters"]}


def test_slow_unproven_claims_do_not_keep_a_real_site_waiting(api, cloudfront, world):
    world.settings["ALLOW_LOOPBACK"] = "false"
    for number in range(20):
        api.site(f"slow{number}.example", proven=False)
        world.web.hosts[f"slow{number}.example"] = lambda _: world.clock.sleep(60) or Reply(404)
    world.clock.sleep(120)
    token = api.site(origin="https://origin.news.example")["owner_token"]

    world.invoke("domains")

    assert 0 < len(world.web.requests) < 20
    assert api.get("/sites/me", token)["hosting"]["status"] == "waiting_for_certificate"


def test_the_publisher_can_follow_the_domain_from_dns_to_certificate(cloudfront, step, world):
    cloudfront.pointed.clear()
    waiting = step()
    assert waiting["status"] == "waiting_for_dns" and CNAME in waiting["detail"]

    cloudfront.pointed.add("news.example")
    assert [step()["status"], step()["status"]] == ["waiting_for_certificate"] * 2
    cloudfront.settle_certificate("issued")

    assert step()["status"] == "ready"
    assert parameters(cloudfront) == {"origin": "https://origin.news.example", "policy": "open"}
    world.clock.sleep(86_400)
    assert step()["status"] == "ready"
    assert cloudfront.writes == 2


def test_a_crash_after_each_call_to_cloudfront_is_resumed(cloudfront, step):
    def crash():
        raise Crash

    cloudfront.after_write = crash
    with pytest.raises(Crash):
        step()
    cloudfront.settle_certificate("issued")
    with pytest.raises(Crash):
        step()

    assert step()["status"] == "ready"
    assert cloudfront.writes == 2


def test_a_certificate_that_timed_out_is_requested_again(api, site, cloudfront, step):
    step()
    cloudfront.settle_certificate("validation-timed-out")
    api.patch("/sites/me", site["owner_token"], {"certificate_validation": "self-hosted"})

    step()

    assert "redirect http://news.example/.well-known/pki-validation/" in step()["detail"]


def test_choosing_validation_before_dns_moves_replaces_a_request_that_waits_for_dns(
    api, site, cloudfront, step
):
    step()
    api.patch("/sites/me", site["owner_token"], {"certificate_validation": "self-hosted"})

    details = [step()["detail"] for _ in range(4)]

    assert "redirect http://news.example/.well-known/pki-validation/" in details[-1]
    assert not [detail for detail in details if "once DNS has moved" in detail]


def test_a_tenant_that_has_served_https_is_not_deleted_for_a_change_of_validation(
    api, site, cloudfront, step, ready
):
    cloudfront.settle_certificate("pending-validation")
    api.patch("/sites/me", site["owner_token"], {"certificate_validation": "self-hosted"})

    step()

    assert cloudfront.tenant["Enabled"]


def test_edits_reach_the_tenant_even_one_made_while_the_job_runs(
    api, site, cloudfront, step, ready
):
    def edit(**change):
        api.patch("/sites/me", site["owner_token"], change)

    edit(policy="paywall")
    cloudfront.after_write = lambda: edit(origin="new.news.example")
    step()

    assert step()["status"] == "ready"
    assert parameters(cloudfront) == {"origin": "https://new.news.example", "policy": "paywall"}


def test_a_suspended_site_is_disabled_until_it_is_activated(api, site, cloudfront, step, ready):
    api.post(f"/sites/{site['site_id']}/suspend", api.operator)
    assert (step()["status"], cloudfront.tenant["Enabled"]) == ("unavailable", False)

    api.post(f"/sites/{site['site_id']}/activate", api.operator)
    assert (step()["status"], cloudfront.tenant["Enabled"]) == ("ready", True)


def test_a_new_owner_takes_over_the_tenant(api, txt, cloudfront, step, ready):
    new = api.site(proven=False, origin="https://elsewhere.example")
    txt["_sekisho.news.example"] = [new["verification"]["value"]]
    api.post("/sites/me/verify", new["owner_token"])

    assert step(new)["status"] == "ready"
    assert parameters(cloudfront)["origin"] == "https://elsewhere.example"


def test_a_site_that_is_its_own_origin_gets_no_tenant(api, site, cloudfront, step):
    api.patch("/sites/me", site["owner_token"], {"origin": ""})

    assert step()["status"] == "needs_origin"
    assert cloudfront.tenants == {}


def test_a_domain_on_another_distribution_is_explained_and_tried_again(cloudfront, step):
    cloudfront.taken.add("news.example")
    assert "Another CloudFront distribution" in step()["detail"]

    cloudfront.taken.clear()
    assert step()["status"] == "waiting_for_certificate"


def test_a_fault_that_is_the_operators_fails_the_job(cloudfront, step):
    def refuse():
        raise Refusal("EntityLimitExceeded", "Too many tenants")

    cloudfront.after_write = refuse
    with pytest.raises(Unavailable, match="1 of 1 checks failed"):
        step()


def test_a_refusal_of_one_site_is_shown_to_its_publisher_and_counted(cloudfront, step, world):
    def refuse():
        raise Refusal("InvalidArgument", "The parameter is too long")

    cloudfront.after_write = refuse

    assert step()["detail"] == "CloudFront refused the site: The parameter is too long"
    assert world.telemetry.total("TenantsRefused") == 1


def test_closing_a_site_deletes_its_tenant_once_cloudfront_allows(
    api, site, cloudfront, step, ready
):
    api.post("/sites/me/close", site["owner_token"])
    cloudfront.deploying = True
    step()
    step()
    assert cloudfront.tenant["Enabled"] is False

    cloudfront.deploying = False
    step()

    assert cloudfront.tenants == {}
    assert api.site()["status"] == "active"


def test_closing_a_rival_claim_leaves_the_owners_tenant_alone(api, cloudfront, step, ready):
    api.post("/sites/me/close", api.site(proven=False)["owner_token"])

    assert (step()["status"], cloudfront.tenant["Enabled"]) == ("ready", True)
