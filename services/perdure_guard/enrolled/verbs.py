"""Joining a workspace, leaving it, and rotating this machine's key."""

import asyncio
import contextlib
import hashlib
import re
import secrets
import shutil
import ssl
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tenacity

from perdure_contracts import limits, machines, saved
from perdure_contracts.machines import Joining, PolicyNews, Welcome
from perdure_contracts.problems import Code, Refusal
from perdure_guard import control, locks, starting, stored
from perdure_guard.enrolled.folder import Enrolment, Folder
from perdure_guard.enrolled.link import Link, checked_url
from perdure_guard.enrolled.sending import Sender, first_witnessed
from perdure_guard.enrolled.spool import Spool
from perdure_guard.enrolled.workspace import Enrolled
from perdure_guard.home import PRIVATE_FOLDER, GuardHome
from perdure_guard.inbox import Inbox
from perdure_guard.sessions import Sessions, renamed_session
from perdure_guard.survey import scanning
from perdure_guard.workspace import workspace_of
from perdure_ledger.key_files import KeyKind, signer_at


def enrol(
    home: GuardHome, url: str, token: str, ca: str | None = None, tpm: bool = False
) -> dict[str, Any]:
    """Until the last step the guard goes on as it was, and the command can be run again."""
    folder, url, token = Folder(home), checked_url(url), token.strip()
    machine = machines.name_in(token, machines.INVITATION)
    if not (machine and token.isascii() and token.isprintable()):
        fault = "That is not an enrolment token. An admin makes one with `perdure machines invite`."
        raise Refusal(Code.INVALID, fault)
    if present := stored.read(Enrolment, folder.enrolment):
        fault = f'This machine is enrolled at {present.url}, as "{present.machine}".'
        raise Refusal(Code.CONFLICT, f"{fault} Run `perdure guard leave` first.")
    home.create()
    # An earlier try's key is used again, unless it is of the other kind.
    draft = Folder(home, f"joining-{_sha256(token)[:16]}{'-tpm' * tpm}")
    draft.path.mkdir(PRIVATE_FOLDER, exist_ok=True)
    earlier = stored.read(Enrolment, draft.enrolment)
    credential = f"{machines.CREDENTIAL}.{machine}.{secrets.token_urlsafe(32)}"
    enrolment = Enrolment(
        url=url,
        authorities=ca and _authorities_in(ca),
        machine=machine,
        credential=earlier.credential if earlier else credential,
        scans_processes=scanning.may_scan_processes(home),
    )
    draft.write(draft.enrolment, enrolment)
    signer_at(draft.key, KeyKind.TPM if tpm else KeyKind.FILE)
    asyncio.run(_join(draft, enrolment, token))
    with _paused(home, restart=False):
        if folder.path.exists() and not folder.is_enrolled:
            _set_aside(folder)
        draft.path.rename(folder.path)
        _carry_containment(home, machine)
    for abandoned in Path(home.path).glob("joining-*"):
        shutil.rmtree(abandoned)
    settings = stored.read(stored.GuardSettings, home.settings)
    return control.start(home) | {"former_rules_file": settings and settings.rules_file}


async def _join(draft: Folder, enrolment: Enrolment, token: str) -> None:
    with contextlib.closing(Spool(draft, enrolment.machine)) as spool:
        source = spool.log.state.enrolment()
    joining = Joining(credential_sha256=_sha256(enrolment.credential), enrol=source)
    async with Link(enrolment, token) as link:
        welcome = await link.ask("POST /enrolment", Welcome, joining, limits.REQUEST_SECONDS)
    enrolment.policy_key, enrolment.redaction_key = welcome.policy_key, welcome.redaction_key
    draft.write(draft.receipt, first_witnessed(welcome.receipt))
    async with Link(enrolment) as link:
        news = await link.ask("GET /policy", PolicyNews)
    await Enrolled(draft, enrolment).copy.take(news.changes)
    draft.write(draft.enrolment, enrolment)


def leave(home: GuardHome, force: bool = False) -> dict[str, Any]:
    """Its entries stay on the machine, in a folder that is set aside."""
    folder, machine, fault = Folder(home), None, ""
    if not folder.is_enrolled:
        raise _not_enrolled(home)
    with _paused(home, despite_faults=True):
        try:
            with contextlib.closing(_enrolled(home)) as workspace:
                machine = workspace.machine
                if not force:
                    Inbox(home, workspace).seal()
                asyncio.run(_take_leave(workspace))
        except (Refusal, OSError) as error:
            fault, code = str(error), getattr(error, "code", Code.UNAVAILABLE)
            if not force:
                again = "Try again, or leave" if code is Code.UNAVAILABLE else "Leave"
                advice = f"{again} with --force, which sends nothing more."
                raise Refusal(code, f"{fault} {advice}") from None
        aside = _set_aside(folder)
        _carry_containment(home, stored.machine_name(home))
    settings = stored.read(stored.GuardSettings, home.settings)
    left = {"machine": machine, "kept_in": str(aside.path), "fault": fault}
    return left | {"rules_file": settings and settings.rules_file}


def _set_aside(folder: Folder) -> Folder:
    aside = Folder(folder.home, f"left-{time.time_ns()}")
    folder.path.rename(aside.path)
    for secret in (aside.enrolment, aside.key, aside.next_key):
        Path(secret).unlink(missing_ok=True)
    return aside


def _carry_containment(home: GuardHome, machine: str) -> None:
    """Sessions' ids begin with the machine's name, and a new name must set none of them free."""
    sessions = Sessions(home)
    for measure in list(sessions.containment()):
        renamed = renamed_session(measure.name, machine)
        if renamed != measure.name:
            sessions.contain(measure.model_copy(update={"name": renamed}))
            sessions.contain(measure.model_copy(update={"lifted": True}))


async def _take_leave(workspace: Enrolled) -> None:
    async with Link(workspace.enrolment) as link:
        sender = Sender(workspace.folder, workspace.spool, link)
        while sender.is_due:
            await sender.send()
        await link.send("DELETE /enrolment", wait=limits.REQUEST_SECONDS)


def rotate_key(home: GuardHome, tpm: bool = False) -> str:
    """It needs no network: the hand-over is an entry, which the old key signs."""
    workspace = _enrolled(home)
    with _paused(home), contextlib.closing(workspace):
        return workspace.spool.rotate(KeyKind.TPM if tpm else KeyKind.FILE)


def _enrolled(home: GuardHome) -> Enrolled:
    folder = Folder(home)
    if (enrolment := stored.read(Enrolment, folder.enrolment)) is None:
        raise _not_enrolled(home)
    return Enrolled(folder, enrolment)


def _not_enrolled(home: GuardHome) -> Refusal:
    return Refusal(Code.NOT_FOUND, f"The guard in {home.root} is enrolled in no workspace.")


@contextlib.contextmanager
def _paused(
    home: GuardHome, *, restart: bool = True, despite_faults: bool = False
) -> Iterator[None]:
    """In the daemon's place, with all that has happened sealed. Hooks decide by themselves."""
    was_running = starting.is_running(home)

    @tenacity.retry(
        retry=tenacity.retry_if_exception_type(Refusal),
        stop=tenacity.stop_after_delay(limits.PROCESS_START_SECONDS),
        reraise=True,
    )
    def take_over() -> contextlib.ExitStack:
        control.stop_daemon(home)
        with contextlib.ExitStack() as held:
            if not held.enter_context(locks.trying(home.lock)):
                raise Refusal(Code.CONFLICT, "Hooks keep starting the guard. Try again.")
            return held.pop_all()

    try:
        with take_over():
            faults = (Refusal, OSError) if despite_faults else ()
            with contextlib.suppress(*faults), contextlib.closing(workspace_of(home)) as workspace:
                Inbox(home, workspace).seal()
            yield
    finally:
        if restart and was_running:
            control.start(home)


def _authorities_in(path: str) -> str:
    """Only the certificates, since the file may also hold a server's private key."""
    pattern = "(?s)-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----"
    content = saved.read_file(path, limits.AUTHORITIES_BYTES).decode("ascii", errors="ignore")
    text = "\n".join(re.findall(pattern, content))
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=text)
    except (ssl.SSLError, ValueError):
        raise Refusal(Code.INVALID, f"{path} holds no certificate. Give one in PEM.") from None
    return text


def _sha256(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
