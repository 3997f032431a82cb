"""The guest's image and the QEMU that runs it, as `perdure sandbox build` left them."""

import os
from pathlib import Path
from typing import Literal

from perdure_contracts.base import Contract
from perdure_contracts.problems import Code, Refusal

RECEIPT = "image.json"
"""Written last. A folder without one is a build that was cut short."""
KERNEL, ROOT = "kernel", "root.cpio"


class Image(Contract):
    version: Literal[1] = 1
    """Also of what the host and the guest say to each other."""
    qemu: str
    """The program: an absolute path, or one inside the image's folder. So are the next two."""
    libraries: tuple[str, ...] = ()
    firmware: tuple[str, ...] = ()
    kvm: bool = False
    """Whether a guest booted with it, on the machine that built this."""
    description: str


def image_folder() -> Path:
    if folder := os.environ.get("PERDURE_SANDBOX_IMAGE"):
        return Path(folder).absolute()
    base = Path(os.environ.get("XDG_CACHE_HOME", ""))
    return (base if base.is_absolute() else Path.home() / ".cache") / "perdure" / "sandbox"


def find_image(folder: Path) -> Image:
    try:
        image = Image.model_validate_json((folder / RECEIPT).read_bytes())
    except OSError:
        raise unavailable(f"there is no guest image in {folder}") from None
    except ValueError:
        raise unavailable(f"the image in {folder} is of another release") from None
    if not os.access(folder / image.qemu, os.X_OK):
        raise unavailable(f"there is no QEMU at {folder / image.qemu}")
    if not all((folder / name).is_file() for name in (KERNEL, ROOT)):
        raise unavailable(f"the image in {folder} is not whole")
    return image


def unavailable(why: str) -> Refusal:
    fix = "Run `perdure sandbox build`, which gets QEMU and makes the image. Nothing was run."
    return Refusal(Code.UNAVAILABLE, f"The sandbox is unavailable: {why}. {fix}")
