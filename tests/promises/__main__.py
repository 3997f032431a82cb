"""`make promises`: add this release's surface and store to those that later ones must keep."""

import asyncio
import sys
from importlib.metadata import version
from pathlib import Path

from tests.promises import facts, writing
from tests.promises.output import runs
from tests.support.stack import stack_factory

HERE = Path(__file__).parent


def output():
    with stack_factory() as new_stack:
        return runs.output(new_stack())


for name, surface in (facts.SURFACES | {"output": output}).items():
    file, now = HERE / "surface" / f"{name}.txt", set(surface())
    if broken := facts.breaks(set(file.read_text().splitlines() if file.exists() else ()), now):
        sys.exit("\n".join([f"This release would break the {name}:", *broken]))
    file.write_text("".join(f"{line}\n" for line in sorted(now)))

if not (store := HERE / "stores" / version("perdure")).exists():
    asyncio.run(writing.write(store))
