"""Backtests. `runs` answers for them, and each is judged by a `worker`, in a process of its own."""
