"""NATS and PostgreSQL plumbing, and the skeleton that every service is built on.

service, settings, logs, health, pulse    the skeleton
forkserver, standstill                    its part in a local stack, and in a backup
connection, link, inbox, cancellation     the connection, and what nats-py needs help with
rpc, roster, models                       asking services, and finding an agent's executor
patience, faults, bell, pace              trying again, and waiting for news
storage                                   the handles on JetStream, which are:
  messages, conflicts, headers            any stream's messages
  logstore, archive, audit                agents' frames
  blobs, buckets                          large values, and small ones by key
policy, policy_stream                     following the rules
redaction, sealing                        following the stored secrets
record                                    the record's messages
postgres, otlp                            an index, and a collector
"""
