"""What every kind of key must do. The TPM is swtpm, driven by the real tpm2-tools."""

import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from perdure_contracts.problems import Refusal
from perdure_ledger import checkpoints, local
from perdure_ledger.key_files import KeyKind, new_key, signer_at
from perdure_ledger.signing import BadKey, signer_of, verifier_of
from perdure_ledger.verifying import verify
from tests.support.tpm import SoftwareTpm
from tests.unit.ledger import independent
from tests.unit.ledger.logs import Log, new_signer


def use(tpm, monkeypatch):
    for name, value in tpm.env.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def tpm(monkeypatch):
    with SoftwareTpm() as tpm:
        use(tpm, monkeypatch)
        yield tpm


@pytest.fixture(params=[KeyKind.FILE, pytest.param(KeyKind.TPM, marks=pytest.mark.full)])
def kind(request):
    if request.param == KeyKind.TPM:
        request.getfixturevalue("tpm")
    return request.param


def test_a_signature_holds_for_its_message_and_its_key_only(kind):
    signer, other = signer_of(new_key(kind)), signer_of(new_key(kind))
    verifier, message = verifier_of(signer.public_key), b"long" * 10_000
    signature = signer.sign(message)
    assert verifier.public_key == signer.public_key
    assert verifier.verifies(message, signature)
    assert not verifier.verifies(message + b"!", signature)
    assert not verifier.verifies(message, signature[:-1])
    assert not verifier.verifies(message, b"")
    assert not verifier_of(other.public_key).verifies(message, signature)


def test_a_key_file_is_private_and_gives_the_same_key_again(kind, tmp_path):
    path = tmp_path / "record.key"
    public_key = signer_at(path, kind).public_key
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert verifier_of(public_key).verifies(b"m", signer_at(path).sign(b"m"))
    path.write_text(path.read_text()[:20])
    with pytest.raises(Refusal, match="holds no key") as refused:
        signer_at(path)
    assert path.read_text() not in str(refused.value)


def test_threads_may_share_a_signer(kind):
    signer, messages = signer_of(new_key(kind)), [bytes([n]) for n in range(4)]
    with ThreadPoolExecutor(4) as threads:
        signatures = list(threads.map(signer.sign, messages))
    assert all(map(verifier_of(signer.public_key).verifies, messages, signatures))


def test_a_log_and_a_source_may_each_rotate_to_this_kind_and_from_it(kind):
    log, guard = Log(), Log(signer_of(new_key(kind)))
    log.rotate(signer_of(new_key(kind)))
    log.enrol(guard)
    log.relay([*guard.add(3), *guard.rotate(), *guard.add()])
    middle, lines = log.signer.public_key, log.lines()
    note_key = checkpoints.note_key(log.state.origin, middle)
    assert checkpoints.read_public_key(note_key) == middle
    assert independent.verify(lines, middle) == log.state.size
    log.rotate(new_signer())
    for key in (log.first_key, middle, log.signer.public_key):
        assert verify(log.lines(), key, [checkpoints.read_checkpoint(log.checkpoint())]).key


def test_a_local_log_exports_under_this_kind(kind, tmp_path):
    signer = signer_of(new_key(kind))
    with local.LocalLog(tmp_path, signer, {}) as log:
        log.append([{"n": n} for n in range(50)])
    assert verify(local.export(tmp_path, signer), signer.public_key).checkpoint.size == 51


@pytest.mark.full
def test_a_tpm_key_outlives_a_restart_and_is_of_no_use_on_another_tpm(tpm, monkeypatch):
    signer = signer_of(new_key(KeyKind.TPM))
    signer.sign(b"before")
    tpm.power_cycle()
    assert verifier_of(signer.public_key).verifies(b"after", signer.sign(b"after"))
    with SoftwareTpm() as other:
        use(other, monkeypatch)
        with pytest.raises(Refusal, match="the one that made the key"):
            signer.sign(b"elsewhere")


def test_without_the_tools_a_tpm_key_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(Refusal, match="Install tpm2-tools"):
        signer_at(tmp_path / "record.key", KeyKind.TPM)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("key", ["p256:", "p256:zz", "p256:02" + "ff" * 32])
def test_what_is_no_point_on_the_curve_is_no_key(key):
    with pytest.raises(BadKey):
        verifier_of(key)
