from perdure_contracts import limits
from perdure_contracts.base import SECOND
from perdure_contracts.pulses import Load, Pulse
from perdure_gateway.census import Census

BEGAN = 1000 * SECOND
STEP = limits.PULSE_SECONDS


def hear(census, replica, second, state="ready", **load):
    pulse = Pulse(
        replica=replica, host="h", version="1", started_at=0, state=state, load=Load(**load)
    )
    census.hear(replica.partition("-")[0], pulse, BEGAN + second * SECOND)


def service(census, name, second, gone=()):
    services = census.services(BEGAN + second * SECOND, gone)
    return next(one for one in services if one.service == name)


def states(*args, **options):
    found = service(*args, **options)
    return found.state, [replica.state for replica in found.replicas]


def test_a_services_state_follows_from_those_of_its_replicas():
    census = Census(BEGAN)
    assert states(census, "oplog", 0) == ("down", [])
    assert states(census, "redaction", 0) == ("absent", [])
    hear(census, "oplog-a", 1)
    hear(census, "oplog-b", 1, "unready")
    assert states(census, "oplog", 2) == ("degraded", ["ready", "unready"])
    hear(census, "oplog-b", 2, "stopped")
    assert states(census, "oplog", 3) == ("healthy", ["ready", "stopped"])


def test_a_silent_replica_is_lost_until_it_is_heard_again_or_forgotten():
    census, late = Census(BEGAN), limits.PULSE_SILENCE_SECONDS + 1
    hear(census, "redaction-a", 0, cpu=0.5)
    assert states(census, "redaction", late) == ("down", ["lost"])
    assert service(census, "redaction", late).replicas[0].load == Load()
    hear(census, "redaction-a", late)
    assert states(census, "redaction", late) == ("healthy", ["ready"])
    assert states(census, "redaction", late + limits.PULSE_HISTORY_SECONDS) == ("absent", [])


def test_an_executor_that_the_roster_has_dropped_is_lost_at_once_unless_it_was_leaving():
    census = Census(BEGAN)
    hear(census, "executor-a", 0)
    hear(census, "executor-b", 0, "stopping")
    gone = {"executor-a", "executor-b"}
    assert states(census, "executor", 1, gone) == ("down", ["lost", "stopped"])


def test_history_bridges_a_late_pulse_and_has_a_gap_for_a_missed_one():
    census = Census(BEGAN)
    for second, steps in ((STEP, 1), (2 * STEP + 1, 2), (6 * STEP, 3)):
        hear(census, "executor-a", second, steps=steps)
    [replica] = service(census, "executor", 6 * STEP).replicas
    assert replica.history == {"steps": [1, 1, 2, 2, None, 3]}
    assert len(census.times(BEGAN + 10**6 * SECOND)) == limits.PULSE_HISTORY_SECONDS // STEP


def test_a_crash_loop_pushes_out_the_dead_and_not_the_living():
    census = Census(BEGAN)
    for number in range(2 * limits.PULSE_REPLICAS):
        hear(census, "policy-a", 1)
        hear(census, f"oplog-{number}", 1)
    assert len(service(census, "oplog", 1).replicas) == limits.PULSE_REPLICAS - 1
    assert states(census, "policy", 1) == ("healthy", ["ready"])
