import pytest

from tests.support.guards import Laptop
from tests.support.mcp.guarding import RULES

_MORE = """
  - id: no-moves
    when: tool.name == "move_file"
    action: block
    reason: Files stay where they are.
"""


@pytest.fixture
def laptop(tmp_path):
    with Laptop(tmp_path, RULES + _MORE) as laptop:
        laptop.start()
        yield laptop
