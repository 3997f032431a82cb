"""A machine that has joined a workspace. No verdict waits for the network, unless it is held.

folder        what it keeps, and who it is
workspace     what the gate sees
policy_copy   the workspace's policy, verified and on disk
spool         its signed entries, until the record has them
sending       their upload, and the check of each checkpoint that comes back
link          the requests to the gateway
uplink        the daemon's background work, with `reporting`
verbs         enrolling, leaving and rotating the key
"""
