"""A sample of CloudFront's tenant API. botocore's model checks each request, reply and error."""

import copy
import re
from functools import cache

import botocore.session
from botocore.exceptions import ClientError
from botocore.validate import validate_parameters


@cache
def _model():
    return botocore.session.get_session().get_service_model("cloudfront")


def _check(value, shape):
    """botocore's own validator leaves out enumerations and patterns."""
    if shape.type_name == "structure":
        for name, member in value.items():
            _check(member, shape.members[name])
    elif shape.type_name == "list":
        for element in value:
            _check(element, shape.member)
    elif shape.type_name == "string":
        assert value in (shape.enum or [value])
        assert re.fullmatch(shape.metadata.get("pattern", ".*"), value)


class Refusal(Exception):
    pass


class SampleCloudFront:
    """`pointed` are the domains whose DNS leads here, and `taken` those that others hold."""

    def __init__(self):
        self.tenants, self.certificates, self.versions = {}, {}, {}
        self.pointed, self.taken = set(), set()
        self._unreported = set()
        self.writes = 0
        self.deploying = False
        self.after_write = lambda: None

    def __getattr__(self, method):
        operation = _model().operation_model(method.title().replace("_", ""))

        def call(**request):
            validate_parameters(request, operation.input_shape)
            _check(request, operation.input_shape)
            try:
                reply = copy.deepcopy(getattr(type(self), f"_{method}")(self, **request))
            except Refusal as refusal:
                code, message = refusal.args
                assert code in [shape.name for shape in operation.error_shapes]
                raise ClientError({"Error": {"Code": code, "Message": message}}, method) from None
            if operation.output_shape:
                validate_parameters(reply, operation.output_shape)
                _check(reply, operation.output_shape)
            return reply

        return call

    @property
    def tenant(self):
        (only,) = self.tenants.values()
        return only

    def settle_certificate(self, status):
        self.certificates[self.tenant["Name"]]["CertificateStatus"] = status
        self._unreported.add(self.tenant["Name"])

    def _create_distribution_tenant(self, Name, **settings):
        domain = settings["Domains"][0]["Domain"]
        if Name in self.tenants:
            raise Refusal("EntityAlreadyExists", "The name is in use")
        if domain in self.taken or any(
            t["Domains"][0]["Domain"] == domain for t in self.tenants.values()
        ):
            raise Refusal("CNAMEAlreadyExists", "The domain is in use")
        if domain not in self.pointed:
            raise Refusal("InvalidArgument", "Could not verify Domain Name ownership")
        return self._store(Name, **settings)

    def _update_distribution_tenant(self, Id, IfMatch, **settings):
        name = Id.removeprefix("dt_")
        if IfMatch != self._get_distribution_tenant(name)["ETag"]:
            raise Refusal("PreconditionFailed", "The tenant has changed")
        return self._store(name, **settings)

    def _delete_distribution_tenant(self, Id, IfMatch):
        name = Id.removeprefix("dt_")
        if IfMatch != self._get_distribution_tenant(name)["ETag"]:
            raise Refusal("PreconditionFailed", "The tenant has changed")
        if self.tenants[name]["Enabled"] or self.deploying:
            raise Refusal("ResourceNotDisabled", "Disable it first")
        del self.tenants[name], self.certificates[name]

    def _get_distribution_tenant(self, Identifier):
        if Identifier not in self.tenants:
            raise Refusal("EntityNotFound", "No such tenant")
        return {
            "DistributionTenant": self.tenants[Identifier],
            "ETag": f"E{self.versions[Identifier]}",
        }

    def _get_managed_certificate_details(self, Identifier):
        if Identifier not in self.certificates:
            raise Refusal("EntityNotFound", "No managed certificate")
        if Identifier in self._unreported:  # its documentation warns that this can change the ETag
            self._unreported.remove(Identifier)
            self.versions[Identifier] += 1
        return {"ManagedCertificateDetails": self.certificates[Identifier]}

    def _store(self, name, Domains, ManagedCertificateRequest=None, **settings):
        """As strict as CloudFront may be: what an update leaves out is lost."""
        domain, status = (
            Domains[0]["Domain"],
            self.certificates.get(name, {}).get("CertificateStatus"),
        )
        if {each["Name"] for each in settings.get("Parameters", [])} != {"origin", "policy"}:
            raise Refusal("InvalidArgument", "A required parameter is missing")
        attached = "Certificate" in settings.get("Customizations", {})
        if ManagedCertificateRequest:
            if status == "pending-validation":
                raise Refusal("InvalidArgument", "A certificate request is pending")
            self.certificates[name] = _requested(domain, ManagedCertificateRequest, self.writes)
        elif attached and status != "issued":
            raise Refusal("InvalidArgument", "The certificate has not been issued")
        domains = [{"Domain": domain, "Status": "active" if attached else "inactive"}]
        self.tenants[name] = {"Id": f"dt_{name}", "Name": name, "Domains": domains, **settings}
        self.versions[name] = self.versions.get(name, 0) + 1
        self.writes += 1
        self.after_write()
        return self._get_distribution_tenant(name)


def _requested(domain, request, serial):
    token = {
        "Domain": domain,
        "RedirectFrom": f"http://{domain}/.well-known/pki-validation/token.txt",
        "RedirectTo": "https://validation.example/token.txt",
    }
    return {
        "CertificateArn": f"arn:aws:acm:us-east-1:000000000000:certificate/{serial}",
        "CertificateStatus": "pending-validation",
        "ValidationTokenHost": request["ValidationTokenHost"],
        "ValidationTokenDetails": [token],
    }
