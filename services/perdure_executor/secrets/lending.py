"""What the tool and the middleware of one attempt get of the secrets, by their own authority."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from perdure_contracts.entries import Log
from perdure_contracts.manifest import Authority
from perdure_contracts.names import AgentId
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.secrets import SecretAccess
from perdure_executor.secrets.masking import Mask
from perdure_executor.secrets.vault import Vault
from perdure_gate.cards import Request, Wallet
from perdure_gate.cards.hosts import host_pattern, host_segments
from perdure_gate.cards.patterns import Matcher


class Borrower(NamedTuple):
    """One link of a chain. The manifest gives it authority, which the card only bounds."""

    agent: AgentId
    authority: Authority
    wallet: Callable[[], Wallet]
    note: Callable[[Log], Awaitable[None]]

    @property
    def held(self) -> tuple[str, ...]:
        return self.authority.secret_keys_readable + self.authority.secret_keys_revealable

    async def borrow(self, vault: Vault, mask: Mask) -> tuple[SecretAccess, tuple[object, ...]]:
        """Also says which workers may be shared: a worker can remember every value that it saw."""
        access, versions = SecretAccess(held=self.held), []
        for name in sorted(set(self.authority.secret_keys_revealable)):
            try:
                self._check_bound(Request("secret", "reveal", name))
                secret = await vault.open(name)
            except Refusal as refusal:
                access.withheld[name] = refusal.detail
                continue
            access.values[name] = secret.value
            versions.append((name, secret.version))
            mask.hide(name, secret.value)
            await self.note(secret.use_note("open to a tool or a middleware"))
        return access, (*sorted(set(self.held)), *versions)

    def check(self, request: Request) -> None:
        if request.kind == "secret":
            what, key = f'hold the secret "{request.resource}"', "secretKeysReadable"
            listed = request.resource in self.held
        else:
            what, key = f"connect to {request.resource}", "network"
            hosts = Matcher((host_pattern(entry), entry) for entry in self.authority.network)
            listed = bool(hosts.match(host_segments(request.resource) or ()))
        if not listed:
            raise Refusal(
                Code.FORBIDDEN,
                f"This tool or middleware may not {what}.\n"
                f'To allow it, list "{request.resource}" under its `{key}` in perdure.yaml.',
            )
        self._check_bound(request)

    def _check_bound(self, request: Request) -> None:
        if not (wallet := self.wallet()).upper_bound_allows(request):
            reason = wallet.explain(request, f"A tool of {self.agent.type}", self.agent.type)
            raise Refusal(Code.FORBIDDEN, reason)
