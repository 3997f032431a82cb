"""The runtimes that perdure is measured against: installing, starting and calling them."""
