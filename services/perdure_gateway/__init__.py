"""The gateway: the cluster's only door. It serves the HTTP API, and owns the tokens.

It answers on no subject. It asks executors (`executor.<id>.*`, `executors.deploy`) and the oplog
service (`history.*`), follows `executors.presence`, reads the `apps` bucket, reads and writes the
`tokens` bucket, and passes large values through the `blobs` store.
"""
