"""The gateway: the cluster's only door. It serves the HTTP API, and owns tokens and sign-ins.

It answers on no subject. It asks executors (`executor.<id>.*`, `executors.deploy`) and the oplog
service (`history.*`), follows `executors.presence`, reads the `apps` bucket, reads and writes the
`tokens`, `people` and `machines` buckets, and passes large values through `blobs`.
"""
