"""The answers for a payload that was not judged. Standard library only."""

from perdure_guard.clients.dialect import Answer, Client, Sighting
from perdure_guard.home import GuardHome


def refused(client: Client, seen: Sighting, why: str) -> Answer:
    if seen.moment == "call":
        return client.refuse(seen, f"perdure could not check this call, so it is refused: {why}.")
    withheld = f"The tool has run. perdure could not check its result, so it is withheld: {why}."
    answer = client.withhold(seen, withheld) if seen.moment == "result" else None
    return answer or client.no_objection(seen)


def by_failure_mode(home: GuardHome, client: Client, seen: Sighting, why: str) -> Answer:
    why = f"{why}. `perdure doctor` may name the fix"
    if home.fails_closed():
        return refused(client, seen, why)
    return client.no_objection(seen)._replace(error=f"perdure did not check this: {why}.\n")
