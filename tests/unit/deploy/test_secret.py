import os
import subprocess
from urllib.parse import unquote, urlsplit

import pytest
from cryptography import x509

from perdure_cli.kubernetes.certificates import new_authority
from perdure_cli.kubernetes.secret import missing
from perdure_contracts.problems import Refusal
from tests.support.stack import PERDURE

FIRST = missing({})
CERTIFICATES = ("ca.crt", "ca.key", "nats.crt", "nats.key")


def without(*keys):
    return {key: value for key, value in FIRST.items() if key not in keys}


def test_no_two_values_are_the_same():
    values = [*FIRST.values(), *missing({}).values()]
    assert len(set(values)) == len(values)


@pytest.mark.parametrize("key", sorted(FIRST.keys() - {*CERTIFICATES, "policy-key"}))
def test_only_what_is_missing_is_added(key):
    assert missing(without(key)).keys() == {key}


def test_the_databases_url_holds_the_password_that_was_there():
    url = missing({"postgres-password": b"p@ss/w:rd"})["database-url"].decode()
    assert unquote(urlsplit(url).password) == "p@ss/w:rd"


def test_a_new_certificate_comes_from_the_authority_that_was_there():
    added = missing(without("nats.crt", "nats.key"))
    assert added.keys() == {"nats.crt", "nats.key"}
    certificate, authority = map(
        x509.load_pem_x509_certificate, (added["nats.crt"], FIRST["ca.crt"])
    )
    certificate.verify_directly_issued_by(authority)


def test_the_authoritys_key_may_be_kept_elsewhere():
    assert missing(without("ca.key")) == {}


@pytest.mark.parametrize(
    ("present", "fault"),
    [
        (without("policy-key"), "has a policy-public-key without its policy-key"),
        (FIRST | {"policy-key": b"text"}, "has a wrong policy-key"),
        (without("nats.key"), "has nats.crt but no nats.key"),
        (without("nats.crt"), "has nats.key but no nats.crt"),
        (without("ca.crt", "ca.key"), "has NATS's certificate but no ca.crt"),
        (without("ca.key", "nats.crt", "nats.key"), "has ca.crt but no ca.key"),
        (without("nats.crt", "nats.key") | {"ca.key": b"text"}, "cannot sign"),
        (
            without("nats.crt", "nats.key") | {"ca.key": new_authority().key},
            "not the certificate's",
        ),
    ],
)
def test_certificates_that_would_not_fit_together_are_refused(present, fault):
    with pytest.raises(Refusal, match=fault):
        missing(present)


def test_without_kubectl_the_command_says_so(tmp_path):
    env = os.environ | {"PATH": str(tmp_path)}
    run = subprocess.run([*PERDURE, "kubernetes", "secrets"], env=env, capture_output=True)
    assert (run.returncode, run.stderr) == (1, b"kubectl is not on PATH. Install it first.\n")
