"""The deterministic core: values in, values out, and no I/O.

`state` folds a log into what an executor must know, and `attempts` decides what follows a failed
call. `machine` runs an agent's code against its log, on the event loop in `loop`, with the clock
and randomness that `intercept` puts in the standard library's place.
"""
