import pytest

from perdure_ledger import merkle
from tests.unit.ledger.independent import root

# The test tree of the Certificate Transparency reference code.
LEAVES = ["", "00", "10", "2021", "3031", "40414243", "5051525354555657"]
LEAVES += ["606162636465666768696a6b6c6d6e6f"]
ROOTS = {
    0: "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855",
    1: "6e340b9cffb37a989ca544e6bb780a2c78901d3fb33738768511a30617afa01d",
    3: "aeb6bcfe274b70a14fb067a5e5578264db0fa9b51af5e0ba159158f329e06e77",
    7: "ddb89be403809e325750d3d263cd78929c2942b7942a34b77e122c9594a74c8c",
    8: "5dc9da79a70659a9ad559cb701ded9a2ab9d823aad2f4960cfe370eff4604328",
}


def grown(leaves):
    frontier = merkle.Frontier()
    stored = dict(enumerate(map(frontier.append, leaves)))
    return frontier.root(), lambda plan: plan.path({n: stored[n] for n in plan.entries})


@pytest.mark.parametrize("size", ROOTS)
def test_roots_are_the_published_ones(size):
    leaves = [merkle.leaf_hash(bytes.fromhex(leaf)) for leaf in LEAVES[:size]]
    assert grown(leaves)[0].hex() == ROOTS[size]


def test_proofs_are_those_of_the_example_in_rfc_9162():
    leaves = a, b, c, d, e, f, j = [merkle.leaf_hash(bytes([n])) for n in range(7)]
    g, h, i, k, right = root([a, b]), root([c, d]), root([e, f]), root(leaves[:4]), root(leaves[4:])
    _, path = grown(leaves)
    assert [path(merkle.inclusion(index, 7)) for index in (0, 3, 4, 6)] == [
        [b, h, right],
        [c, g, right],
        [f, j, k],
        [i, k],
    ]
    assert [path(merkle.consistency(size, 7)) for size in (3, 4, 6)] == [
        [c, d, g, right],
        [right],
        [i, j, k],
    ]


def spoilt(path):
    yield [*path, bytes(32)]
    for at in range(len(path)):
        yield [*path[:at], bytes(32), *path[at + 1 :]]
        yield [*path[:at], *path[at + 1 :]]


def test_every_proof_holds_and_none_holds_once_changed():
    leaves = [merkle.leaf_hash(bytes([n])) for n in range(20)]
    _, path = grown(leaves)
    for size in range(1, 21):
        top = root(leaves[:size])
        for index in range(size):
            proof, leaf = path(merkle.inclusion(index, size)), leaves[index]
            assert merkle.includes(top, size, index, leaf, proof)
            assert not merkle.includes(top, size, index + 1, leaf, proof)
            assert not any(merkle.includes(top, size, index, leaf, bad) for bad in spoilt(proof))
            earlier = index + 1
            proof, old = path(merkle.consistency(earlier, size)), root(leaves[:earlier])
            assert merkle.extends(top, size, old, earlier, proof)
            assert not merkle.extends(top, size, bytes(32), earlier, proof)
            assert not merkle.extends(bytes(32), size, old, earlier, proof)
            assert not any(merkle.extends(top, size, old, earlier, bad) for bad in spoilt(proof))


def test_a_proof_among_a_billion_entries_reads_a_few_dozen():
    assert len(merkle.inclusion(123_456_789, 10**9).entries) <= 60
    assert len(merkle.consistency(123_456_789, 10**9).entries) <= 60
