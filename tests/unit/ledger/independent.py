"""A verifier that follows docs/record-format.md and imports nothing of perdure.

It is slow, keeps everything, and checks every signature. Any exception means "not verified".
"""

import json
from base64 import b64decode
from hashlib import sha256

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519
from rfc8785 import dumps as canonical

HEAD = {"log", "index", "prev", "digest", "keys", "source", "next", "sig"}


def h(data):
    return sha256(data).digest()


def load(line):
    def once(pairs):
        assert len(dict(pairs)) == len(pairs)
        return dict(pairs)

    return json.loads(line, object_pairs_hook=once)


def p256(key):
    return ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), bytes.fromhex(key[5:]))


def check_signature(key, signature, message):
    if key.startswith("p256:"):
        p256(key).verify(signature, message, ec.ECDSA(hashes.SHA256()))
    else:
        ed25519.Ed25519PublicKey.from_public_bytes(bytes.fromhex(key)).verify(signature, message)


def head_of(entry):
    assert h(bytes.fromhex(entry["salt"]) + canonical(entry["body"])).hex() == entry["digest"]
    return {k: v for k, v in entry.items() if k not in ("salt", "body") and v is not None}


def is_signed(head, key):
    unsigned = {name: value for name, value in head.items() if name != "sig"}
    try:
        check_signature(key, b64decode(head["sig"]), b"perdure entry 1\n" + canonical(unsigned))
    except (InvalidSignature, KeyError, ValueError):
        return False
    return True


def root(leaves):
    if len(leaves) == 1:
        return leaves[0]
    left = 2 ** ((len(leaves) - 1).bit_length() - 1)
    return h(b"\1" + root(leaves[:left]) + root(leaves[left:]))


def open_checkpoint(note, key):
    text, _, signatures = note.rpartition("\n\n")
    log, size, top = text.split("\n")[:3]
    if key.startswith("p256:"):
        form = serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
        key_id = h(p256(key).public_bytes(*form))[:4]
    else:
        key_id = h(log.encode() + b"\n\1" + bytes.fromhex(key))[:4]
    named = [line.split()[2] for line in signatures.splitlines() if line.startswith(f"— {log} ")]
    [signature] = [data[4:] for data in map(b64decode, named) if data[:4] == key_id]
    check_signature(key, signature, f"{text}\n".encode())
    return log, int(size), b64decode(top)


def step(chain, head, named):
    """Move a chain past one head, and return its hash."""
    assert set(head) <= HEAD
    assert chain["in force"]
    assert (head["index"], head["prev"]) == (chain["index"], chain["prev"])
    keys = head.get("keys", {})
    assert (keys == {"action": "start", "key": chain["key"]}) == (head["index"] == 0)
    assert keys.get("action") != "start" or head["index"] == 0
    if chain.get("promise"):
        assert "sig" not in head
        outline = {name: value for name, value in head.items() if name != "prev"}
        assert h(b"\2" + canonical(outline)).hex() == chain["promise"]
    else:
        assert "sig" in head
        chain["signed"] = is_signed(head, chain["key"])
    assert not keys or ("sig" in head and chain["signed"] and "next" not in head)
    if keys.get("action") in ("rotate", "enrol"):
        assert keys["key"] not in named
        named.add(keys["key"])
    if keys.get("action") == "rotate":
        chain["key"] = keys["key"]
    leaf = h(b"\0" + canonical(head))
    chain.update(index=head["index"] + 1, prev=leaf.hex(), promise=head.get("next"))
    return leaf


def verify(lines, trusted, earlier=()):
    """The number of entries."""
    header, *entries = [load(line) for line in lines if line.strip()]
    assert header == {"format": "perdure-record", "version": 1, "checkpoint": header["checkpoint"]}
    log, first_key = entries[0]["log"], entries[0]["keys"]["key"]
    fresh = {"in force": True, "signed": True}
    own = {**fresh, "key": first_key, "index": 0, "prev": "0" * 64}
    sources, named, leaves, key_after = {}, {first_key}, [], []
    for entry in entries:
        head = head_of(entry)
        assert head["log"] == log
        leaves.append(step(own, head, named))
        assert own["signed"]
        key_after.append(own["key"])
        keys, source = head.get("keys", {}), head.get("source")
        if source:
            assert not keys
            assert "source" not in source
            assert source.get("keys", {}).get("action") in (None, "start", "rotate")
            step(sources[source["log"]], source, named)
        elif keys.get("action") == "enrol":
            before = sources.get(keys["log"], {"in force": False, "index": 0})
            assert keys["log"] != log
            assert not before["in force"]
            assert keys["index"] >= before["index"]
            sources[keys["log"]] = {**fresh, **keys}
        elif keys.get("action") == "revoke":
            assert sources[keys["log"]]["in force"]
            assert sources[keys["log"]]["signed"]
            assert not sources[keys["log"]].get("promise")
            sources[keys["log"]]["in force"] = False
    assert all(chain["signed"] and not chain.get("promise") for chain in (own, *sources.values()))
    assert trusted in key_after
    assert open_checkpoint(header["checkpoint"], own["key"]) == (log, len(leaves), root(leaves))
    for note in earlier:
        size = int(note.split("\n")[1])
        assert open_checkpoint(note, key_after[size - 1]) == (log, size, root(leaves[:size]))
    return len(entries)


def verify_proof(text, key):
    """The index of the entry."""
    proof = load(text)
    log, size = proof["checkpoint"].split("\n")[:2]
    for head in proof["rotations"]:
        if head["log"] == log and head["index"] < int(size) and is_signed(head, key):
            key = head["keys"]["key"]
    top = open_checkpoint(proof["checkpoint"], key)[2]
    head = head_of(proof["entry"])
    node, at, last = h(b"\0" + canonical(head)), head["index"], int(size) - 1
    assert at <= last
    for sibling in map(bytes.fromhex, proof["path"]):
        assert last
        if at & 1 or at == last:
            node = h(b"\1" + sibling + node)
            while at and not at & 1:
                at, last = at >> 1, last >> 1
        else:
            node = h(b"\1" + node + sibling)
        at, last = at >> 1, last >> 1
    assert (last, node) == (0, top)
    return head["index"]
