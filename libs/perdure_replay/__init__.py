"""The deterministic core: values in, values out, and no I/O.

`transitions` folds a log into the `state` that an executor must know. From that, `turns`,
`admission`, `attempts`, `schedules` and `cycles` decide what happens next, and `gate` applies the
workspace's policy to each call.

`machine` runs an agent's code against its log, on the event loop in `loop`, with the clock
and randomness that `intercept` puts in the standard library's place.
"""
