"""Taking a snapshot, between two invocations."""

import asyncio

from perdure._hosting import trees
from perdure._hosting.deployment import Deployment
from perdure_bus.patience import Patience
from perdure_contracts import limits
from perdure_contracts.entries import Snapshot, Unsaved
from perdure_contracts.payloads import exceeds
from perdure_contracts.streams import Receipt, receipt_key
from perdure_executor.journal import Journal
from perdure_executor.node import Node
from perdure_executor.seat import Seat
from perdure_sandbox.worker import is_scaffolding

_RECEIPTS_AT_ONCE = 100


def unsaved(why: str) -> Unsaved:
    return Unsaved(reason=f"No snapshot was taken. {why}")


async def capture(journal: Journal, deployment: Deployment, seat: Seat) -> Snapshot | Unsaved:
    """The agent's own state and files. `complete` adds the rest."""
    saved = await seat.save()
    if saved.error:
        return unsaved(f"{saved.error.type}: {saved.error.message}")
    assert saved.result
    snapshot = Snapshot(kept="", memory=saved.result)
    if seat.files is None:
        return snapshot
    try:
        before = await asyncio.to_thread(deployment.provisioned, journal.agent.type)
        changes = await asyncio.to_thread(
            trees.Tree(seat.files, is_scaffolding).changes_since, before
        )
        files = trees.CHANGES.dump_json(changes).decode()
        if exceeds(files, limits.VALUE_BYTES):
            raise trees.UnfitFiles(f"They take over {limits.VALUE_BYTES} bytes in base64.")
    except (trees.UnfitFiles, OSError) as error:
        return unsaved(f"Its files cannot be kept. {error}")
    snapshot.files = files if changes else None
    return snapshot


async def complete(node: Node, journal: Journal, snapshot: Snapshot, revision: str) -> None:
    """Store the keys that the snapshot leaves behind. Add it before awaiting anything else."""
    stored: set[str] = set()
    while finished := [
        (key, Receipt(index=each.index, digest=each.digest, finish=each.finish))
        for key, each in journal.state.invocations.items()
        if each.finish and key not in stored
    ]:
        await journal.committed()
        for at in range(0, len(finished), _RECEIPTS_AT_ONCE):
            await asyncio.gather(
                *(
                    Patience()(node.storage.receipts.put, receipt_key(journal.agent, key), receipt)
                    for key, receipt in finished[at : at + _RECEIPTS_AT_ONCE]
                )
            )
        stored.update(key for key, _ in finished)
    snapshot.kept = journal.state.kept().model_copy(update={"revision": revision}).model_dump_json()
