import pytest

from perdure_ledger.signing import BadKey, signer_of, verifier_of

# RFC 8032, section 7.1, test 1
SEED = "9d61b19deffd5a60ba844af492ec2cc44449c5697b326919703bac031cae7f60"
PUBLIC = "d75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a"


def test_a_public_key_has_one_spelling():
    assert signer_of(f"{SEED}\n").public_key == verifier_of(PUBLIC.upper()).public_key == PUBLIC


def test_a_signature_holds_for_its_message_and_its_key_alone():
    signature = signer_of(SEED).sign(b"message")
    assert verifier_of(PUBLIC).verifies(b"message", signature)
    assert not verifier_of(PUBLIC).verifies(b"massage", signature)
    assert not verifier_of(PUBLIC).verifies(b"message", signature[:-1])
    assert not verifier_of(signer_of("0" * 64).public_key).verifies(b"message", signature)


@pytest.mark.parametrize("text", ["", SEED[:-1], f"{SEED}00", "g" * 64])
def test_what_is_no_key_is_refused_without_being_repeated(text):
    with pytest.raises(BadKey, match=r"^an Ed25519 key is written as 64 hexadecimal digits$"):
        signer_of(text)
