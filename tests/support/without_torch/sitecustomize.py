"""Python runs this at its start, where `hide_installed_models` has put it on the path."""

import sys

sys.modules["torch"] = None
