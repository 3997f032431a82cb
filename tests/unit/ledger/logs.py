"""Logs for tests to verify and to tamper with."""

import json

from perdure_contracts.ledger import Revoke, Rotate, SignedEntry
from perdure_ledger import entries, sequencing
from perdure_ledger.canonical import canonical
from perdure_ledger.exports import header_line
from perdure_ledger.key_files import new_key
from perdure_ledger.sequencing import Draft
from perdure_ledger.signing import signer_of


def new_signer():
    return signer_of(new_key())


class Log:
    def __init__(self, signer=None):
        self.signer = signer or new_signer()
        self.first_key = self.signer.public_key
        self.state, self.sealed = sequencing.begin(self.signer, {"kind": "start"})

    def write(self, *drafts):
        self.state, sealed = sequencing.extend(self.state, self.signer, drafts)
        self.sealed = [*self.sealed, *sealed]
        return [each.entry for each in sealed]

    def add(self, count=1):
        first = self.state.size
        return self.write(*(Draft({"tool": "ls", "n": first + n}) for n in range(count)))

    def rotate(self, successor=None):
        successor = successor or new_signer()
        written = self.write(Draft({"kind": "key"}, Rotate(key=successor.public_key)))
        self.signer = successor
        return written

    def enrol(self, guard):
        self.write(Draft({"kind": "key"}, guard.state.enrolment()))

    def revoke(self, guard):
        self.write(Draft({"kind": "key"}, Revoke(log=guard.state.origin)))

    def relay(self, sent, edit=lambda body: body):
        fresh = sequencing.accept(self.state, sent)
        return self.write(*(Draft(edit(entry.body), source=entry) for entry in fresh))

    def checkpoint(self):
        return sequencing.checkpoint(self.state, self.signer)

    def lines(self):
        lines = [header_line(self.checkpoint()), *(each.line for each in self.sealed)]
        return [line.decode() for line in lines]

    def path(self, plan):
        return plan.path({index: self.sealed[index].hashes for index in plan.entries})


def edited(line, **fields):
    return json.dumps({**json.loads(line), **fields})


def rehashed(lines):
    """The export with every index, digest and link made right, as one without a key could."""
    mended, prev = [lines[0]], "0" * 64
    for index, line in enumerate(lines[1:]):
        entry = SignedEntry.model_validate_json(line)
        entry.index, entry.prev = index, prev
        entry.digest = entries.digest_of(entry.salt, canonical(entry.body))
        prev = entries.hash_of(entry).hex()
        mended.append(entries.line_of(entry).decode())
    return mended
