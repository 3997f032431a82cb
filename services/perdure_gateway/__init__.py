"""The gateway: the cluster's only door. It serves the HTTP API and the console.

It answers on no subject. Each of `routes` asks the service that owns the matter, and passes large
values through the `blobs` bucket. The gateway itself owns who may come in: tokens (`keyring`),
people and their browsers (`signin`), and `machines`, to which it relays the signed policy.
Every request passes the `door` first.
"""
