"""Every message, log entry, subject and stream that perdure's parts share, as pydantic models.

Import from the modules themselves: this one stays empty so that a process pays only for what it
uses. `make contracts` turns the models into the documents in contracts/generated.
"""
