"""The rule file that a new workspace begins with."""

from importlib.resources import files

STARTER_RULES = files(__name__).joinpath("rules.yaml").read_bytes()
