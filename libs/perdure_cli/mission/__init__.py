"""The parcel mission: drives examples/parcel from outside, as any user's script could.

`steps` does it and gathers the `evidence`, which `checks` judges and `story` tells. `running` is
one whole run, for `perdure demo` and for `__main__`, which the console's Mission page starts.
"""
