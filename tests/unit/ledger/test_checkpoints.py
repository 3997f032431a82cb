import pytest

from perdure_ledger import checkpoints
from perdure_ledger.checkpoints import note_is_signed, read_checkpoint, read_public_key
from perdure_ledger.signing import BadKey
from tests.unit.ledger.logs import new_signer

# The example of the C2SP signed-note specification, and a checkpoint of Sigstore's Rekor (ECDSA).
PUBLISHED = {
    "example.com/foo+530d903a+AekyeRrm56hApGFkyQR4ZCbV54Id2LKaANYcrnKv3U2k": (
        "This is an example message.\n\n— example.com/foo Uw2QOkn8srV1yJGh2VYRlL1Tnagv1YEq6TfXppzi2"
        "ONncAlTgK7Ztg1ERYNZXsYjOBH3mFXmRKuwHjG1Yu72IneyaQM=\n"
    ),
    "rekor.sigstore.dev+c0d23d6a+AjBZMBMGByqGSM49AgEGCCqGSM49AwEHA0IABNhtmPtrWm3U1eQXBogSMdGvXwBcK5"
    "AW5i0hrZLOC96l+smGNM7nwZ4QvFK/4sueRoVj//QP22Ni4Qt9DPfkWLc=": (
        "Rekor\n798034\nf+7CoKgXKE/tNys9TTXcr/ad6U/K3xvznmzew9y6SP0=\n\n— rekor.sigstore.dev wNI9aj"
        "BEAiARInWIWyCdyG27CO6LPnPekyw20qO0YJfoaPaowGp/XgIgc+qEHS3+GKVClgqq20uDLet7MCoTURUCRdxwWBHH"
        "ufk=\n"
    ),
}


@pytest.mark.parametrize(("note_key", "note"), PUBLISHED.items(), ids=["ed25519", "p256"])
def test_published_notes_verify(note_key, note):
    name, key = note_key.split("+")[0], read_public_key(note_key)
    assert checkpoints.note_key(name, key) == note_key
    assert note_is_signed(note, name, key)
    assert not note_is_signed("x" + note, name, key)
    assert not note_is_signed(note, "another.example", key)
    with pytest.raises(BadKey):
        read_public_key(note_key.replace("+", "+0", 1))


def test_a_witness_may_add_its_signature():
    signer, witness = new_signer(), new_signer()
    note, witnessed = (checkpoints.sign("a/log", 7, bytes(32), key) for key in (signer, witness))
    both = read_checkpoint(note + witnessed.splitlines(keepends=True)[-1])
    assert both[:3] == ("a/log", 7, bytes(32))
    assert both.is_signed_by(signer.public_key)
    assert not both.is_signed_by(new_signer().public_key)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\n7\n", "\n07\n"),
        ("\n7\n", "\n0\n"),
        ("\n\n", "\n"),
        ("—", "-"),
        ("\n", "\r\n"),
        ("A", ""),
    ],
)
def test_a_malformed_checkpoint_is_refused(old, new):
    note = checkpoints.sign("a/log", 7, bytes(32), new_signer())
    with pytest.raises(ValueError, match="the checkpoint"):
        read_checkpoint(note.replace(old, new, 1))
