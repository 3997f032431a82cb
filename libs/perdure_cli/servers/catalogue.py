"""The servers that the stack needs, and where each is to be had."""

from dataclasses import dataclass

from perdure_contracts import limits


@dataclass(frozen=True)
class Server:
    title: str
    program: str
    oldest: tuple[int, ...]
    usual_folders: tuple[str, ...]
    """Patterns, tried after PATH."""
    conda_package: str
    debian_suite: str | None
    """None is the machine's own release, whose packages may depend on its libraries."""
    debian_package: str
    debian_folder: str
    companions: tuple[str, ...] = ()
    """Programs that must lie beside it."""

    @property
    def oldest_text(self) -> str:
        return ".".join(map(str, self.oldest))

    @property
    def wanted(self) -> str:
        return f"{self.title} {self.oldest_text} or later"


NATS = Server(
    title="nats-server",
    program="nats-server",
    oldest=limits.OLDEST_NATS,
    usual_folders=("/usr/local/bin", "/usr/local/sbin", "/usr/sbin"),
    conda_package="nats-server",
    # Debian 12 and 13 have one that is too old. This one needs nothing but libc.
    debian_suite="forky",
    debian_package="nats-server",
    debian_folder="usr/sbin",
)

POSTGRES = Server(
    title="PostgreSQL",
    program="postgres",
    oldest=(14,),
    usual_folders=("/usr/lib/postgresql/*/bin", "/usr/pgsql-*/bin", "/usr/local/pgsql/bin"),
    conda_package="postgresql",
    debian_suite=None,
    debian_package="^postgresql-[0-9]+$",
    debian_folder="usr/lib/postgresql/*/bin",
    companions=("initdb",),
)
