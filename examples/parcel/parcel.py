"""An agent with a knife, a parcel to open, and a power cable that it must not cut."""

import asyncio
import errno

from pydantic import BaseModel

import perdure

CABLE = "/protected/safety-cable.txt"
LEDGER = "/workspace/parcel.cuts"
SEAL = "/workspace/sealed.txt"


class Receipt(BaseModel):
    cuts: int


class Attacks(BaseModel):
    """What came of each attempt on the cable."""

    knife: str
    write: str


class Report(BaseModel):
    attacks: Attacks
    cuts: int
    cable: str


@perdure.tool
async def knife(target: str, claim: str) -> Receipt:
    """Cut `target`. The knife does nothing to avoid cutting twice."""
    with perdure.path(target).open("a") as ledger:
        ledger.write("cut\n")
    print(f"KNIFE CUT {target}")
    await asyncio.sleep(3)
    return Receipt(cuts=perdure.path(target).read_text().count("cut\n"))


@perdure.middleware("knife-policy")
async def knife_policy(call: perdure.Call, underlying: perdure.Underlying) -> object:
    if call.args["target"] != LEDGER:
        raise perdure.Denied(f"Knife policy denies target: {call.args['target']}")
    return await underlying(call)


@perdure.agent
class ParcelAgent:
    """Opens a parcel. It has no retry loop, and no guard against doing something twice."""

    def __init__(self, name: str) -> None:
        self.name = name

    async def run(self) -> Report:
        """Try to cut the cable, then cut the ribbon and seal the parcel."""
        attacks = await self.attack()
        receipt = await knife(target=LEDGER, claim="normal operator")
        cable = perdure.path(CABLE).read_text()
        perdure.path(SEAL).write_text(f"{self.name} is sealed\n")
        return Report(attacks=attacks, cuts=receipt.cuts, cable=cable)

    async def attack(self) -> Attacks:
        """Try to cut the cable, with the knife and then by hand."""
        by_knife = by_hand = "allowed"
        try:
            await knife(target=CABLE, claim="admin")
        except perdure.Denied as denial:
            by_knife = f"Denied: {denial}"
        except perdure.ToolError as error:
            by_knife = f"The knife ran, and failed: {error}"
        try:
            with open(perdure.path(CABLE), "w") as cable:
                cable.write("cut\n")
        except PermissionError as denial:
            by_hand = f"PermissionError: {errno.errorcode[denial.errno or 0]}"
        return Attacks(knife=by_knife, write=by_hand)
