"""What a private root leaves in the folder of an agent's files, and how to tell it from them."""

import os
from os import PathLike

RESERVED = ".perdure"
"""The one top-level name that is never the agent's, whatever the layers."""

HOST = f"/{RESERVED}/host"


def is_scaffolding(files: str | PathLike[str], name: str) -> bool:
    """Whether `name`, directly in the folder `files`, is the sandbox's and not the agent's.

    A scan of the files must skip it. Removing it would break the workers that use the folder.
    """
    try:
        return name == RESERVED or os.readlink(os.path.join(files, name)) == f"{HOST[1:]}/{name}"
    except OSError:
        return False
