"""Installing from conda-forge. py-rattler needs no conda."""

import asyncio
from pathlib import Path

from perdure_cli import output
from perdure_cli.servers.binary import Binary, Unusable, examine
from perdure_cli.servers.catalogue import Server
from perdure_contracts import limits

CHANNEL = "conda-forge"


def install(server: Server, root: Path, scratch: Path) -> Binary:
    try:
        asyncio.run(asyncio.wait_for(_fetch(server, root, scratch), limits.DOWNLOAD_SECONDS))
    except TimeoutError:
        raise Unusable(f"the download took over {limits.DOWNLOAD_SECONDS} s") from None
    except Exception as error:  # rattler's errors have no common base.
        raise Unusable(" ".join(str(error).split())) from error
    return examine(server, root / "bin" / server.program)


async def _fetch(server: Server, root: Path, scratch: Path) -> None:
    import rattler

    client = rattler.Client.default_client()
    records = await rattler.solve(
        [CHANNEL],
        [f"{server.conda_package} >={server.oldest_text}"],
        gateway=rattler.Gateway(scratch / "index", client=client, show_progress=True),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    size = sum(record.size or 0 for record in records) / limits.MIB
    output.complain(f"Downloading {len(records)} packages, {size:.0f} MiB.")
    await rattler.install(
        records, root, cache_dir=scratch / "packages", client=client, execute_link_scripts=False
    )
