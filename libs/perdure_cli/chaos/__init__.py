"""`perdure chaos`: drive a workload, inject faults from a seed, heal, and check the history.

`run` holds the order of events. `workloads` and `driver` make the invocations, `faults` and
`nemesis` break one of the `targets`, `gathering` reads back what happened, and `checks` judges it.
"""
