"""What an agent may do, and the files that say so. It takes values and returns values: no I/O.

cards        all that a durable agent may ever do, as its `manifest` gives it
policy       the verdict on a call: containment, and then the `rules`, which are written in `cel`
facts        the commands, paths and hosts that rules see in a call, by way of `shell`
terms        how long a held call waits
screening    the verdict on a result, and `cleaning`, what a `redact` rule leaves of one
redaction    finds secrets and personal data, and `events` applies it to what is recorded
backtest     what a draft of the rules would have changed
documents    reads YAML: the manifest, rule files and the `jail_policy`
bundles      an app's folder as an archive
"""
