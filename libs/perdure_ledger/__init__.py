"""Signatures, and the signed log that docs/record-format.md defines.

canonical, entries, merkle, checkpoints    the bytes that are hashed and signed
signing, p256, tpm, key_files              keys
state                                      the rules of a log, for its writer and its verifier
sequencing, local                          writing: as pure steps, and to a folder
exports, verifying, vouching, faults       checking a whole log
proofs                                     checking one entry, or that a log only grew
columns, table                             entries as rows, and as CSV
"""
