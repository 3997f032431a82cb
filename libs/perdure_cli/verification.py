"""What `perdure record verify` does: it needs no stack, and trusts no key that a file brings."""

import contextlib
import itertools
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated

import typer

from perdure_cli import output
from perdure_contracts import limits
from perdure_contracts.ledger import InclusionProof
from perdure_contracts.local import home_path
from perdure_contracts.problems import Code, Refusal
from perdure_ledger import entries, proofs, verifying
from perdure_ledger.checkpoints import Checkpoint, read_checkpoint, read_public_key
from perdure_ledger.exports import lines_of, open_text, read_header
from perdure_ledger.signing import BadKey, signer_of

Key = Annotated[
    str | None,
    typer.Option(
        "--key",
        metavar="KEY",
        help="The public key to trust, or a file that holds it. By default, this home's.",
    ),
]
Checkpoints = Annotated[
    list[Path] | None,
    typer.Option(
        "--checkpoint",
        metavar="FILE",
        help="A checkpoint, export or proof kept from before, which the record must extend. "
        "May be repeated.",
    ),
]


def verify_file(
    path: Path, key: str | None, checkpoints: Sequence[Path] | None, as_json: bool
) -> None:
    """An export, or the inclusion proof of one entry."""
    with open_text(path) as file:
        first, lines = _peek(lines_of(file))
        if first.strip() != "{" and '"perdure-inclusion"' not in first:
            verify_lines(lines, key, checkpoints, as_json)
        elif checkpoints:
            raise typer.BadParameter("--checkpoint is for a whole record, not a proof")
        else:
            _verify_proof(path, _joined(lines), key, as_json)


def verify_lines(
    lines: Iterable[str], key: str | None, checkpoints: Sequence[Path] | None, as_json: bool
) -> None:
    """Print what was found, and exit with status 1 if that is a fault."""
    earlier = [_checkpoint_at(path) for path in checkpoints or ()]
    header, lines = _peek(iter(lines))
    claimed = None
    with contextlib.suppress(ValueError):  # The verifier says what is wrong with it.
        claimed = read_header(header)
    key = _trusted_key(key, claimed)
    report = verifying.verify(lines, key, earlier)
    if as_json:
        output.print_json(_as_json(report))
    elif report.fault:
        where = f" (line {report.fault.line})" if report.fault.line else ""
        output.complain(f"The record does not verify{where}. {report.fault.detail}")
    else:
        output.say(_as_text(report, key, earlier))
    if report.fault:
        raise typer.Exit(1)


def _as_json(report: verifying.Report) -> dict[str, object]:
    if not report.checkpoint:
        return {"verified": False, "fault": report.fault and report.fault._asdict()}
    return {
        "verified": True,
        "log": report.checkpoint.origin,
        "entries": report.checkpoint.size,
        "from_sources": report.from_sources,
        "edited": report.edited,
        "key": report.key,
        "checkpoint": report.checkpoint.note,
    }


def _as_text(report: verifying.Report, key: str, earlier: Sequence[Checkpoint]) -> str:
    assert report.checkpoint
    size, origin = report.checkpoint.size, report.checkpoint.origin
    count = "1 entry" if size == 1 else f"{size:,} entries"
    said = [f"Verified {count} of {origin}, with the key {key}."]
    if report.key != key:
        said.append(f"That key has handed over to {report.key}.")
    if report.from_sources:
        said.append(
            f"{report.from_sources:,} came from machines. Of those, {report.edited:,} have a body "
            "that the record edited, as it does to take names out."
        )
    said += [f"The record extends the checkpoint at size {each.size:,}." for each in earlier]
    return "\n".join(said)


def _verify_proof(path: Path, text: str, key: str | None, as_json: bool) -> None:
    try:
        proof = entries.read(InclusionProof, text)
        claimed = read_checkpoint(proof.checkpoint)
    except ValueError as error:
        raise Refusal(
            Code.MALFORMED,
            f"{path} cannot be read as a proof ({error}). "
            "If it is an export, it must have one entry on each line, as it was written.",
        ) from None
    key, index = _trusted_key(key, claimed), proof.entry.index
    try:
        proofs.check_inclusion(proof, key)
    except proofs.Unproven as unproven:
        if not as_json:
            raise
        fault = {"kind": "unproven", "first": index, "last": index, "detail": unproven.detail}
        output.print_json({"verified": False, "fault": {**fault, "line": None}})
        raise typer.Exit(1) from None
    if as_json:
        where = {"log": claimed.origin, "index": index, "entries": claimed.size}
        output.print_json({"verified": True, **where, "checkpoint": claimed.note})
    else:
        output.say(f"Verified entry {index} of {claimed.origin}, with the key {key}.")


def _trusted_key(given: str | None, claimed: Checkpoint | None) -> str:
    if given is not None:
        return _public_key(given)
    home = home_path()
    keys = []
    with contextlib.suppress(FileNotFoundError, ValueError, KeyError):
        # Not through `Home`, which would make the secrets that it misses.
        private = json.loads((home / "secrets.json").read_bytes())["record_key"]
        keys.append(signer_of(private).public_key)
    if (guards := home / "guard" / "record.pub").exists():
        keys.append(_public_key(str(guards)))
    if not keys:
        raise Refusal(
            Code.NOT_FOUND,
            f"{home} has no record key, and a key in the file itself would prove nothing. "
            "Give --key with what `perdure record keys` prints where the record is kept.",
        )
    return next((key for key in keys if claimed and claimed.is_signed_by(key)), keys[0])


def _public_key(given: str) -> str:
    with contextlib.suppress(BadKey):
        return read_public_key(given)
    try:
        return read_public_key(_text_at(Path(given)) if os.path.exists(given) else given)
    except BadKey as error:
        detail = f"The key to trust is neither a public key nor a file that holds one: {error}."
        raise Refusal(Code.INVALID, detail) from None


def _checkpoint_at(path: Path) -> Checkpoint:
    text = _text_at(path).strip()
    try:
        if text.startswith("{"):
            text = str(json.JSONDecoder().raw_decode(text)[0].get("checkpoint"))
        # An editor or a mail may have put spaces at the ends of its lines.
        return read_checkpoint("".join(f"{line.rstrip()}\n" for line in text.strip().split("\n")))
    except (ValueError, RecursionError) as error:
        raise Refusal(
            Code.MALFORMED,
            f"{path} holds no checkpoint: {error}. Give a signed checkpoint, an earlier export or "
            "proof, or what `perdure record verify --json` printed.",
        ) from None


def _text_at(path: Path) -> str:
    with open_text(path) as file:
        return file.read(limits.RECORD_LINE_CHARS)


def _peek(lines: Iterator[str]) -> tuple[str, Iterator[str]]:
    """The first line that is not blank, and all the lines."""
    for blank, line in enumerate(lines):
        if line.strip():
            return line, itertools.chain(itertools.repeat("", blank), [line], lines)
    return "", lines


def _joined(lines: Iterator[str]) -> str:
    kept, length = [], 0
    while length <= limits.RECORD_LINE_CHARS and (line := next(lines, None)) is not None:
        kept.append(line)
        length += len(line)
    return "".join(kept)
