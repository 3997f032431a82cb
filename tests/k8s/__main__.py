"""A real cluster to try the manifests in. `make k8s-test` runs `test`.

test [PYTEST OPTION...]   up, the tests, and down unless KEEP is set
up                        build the images and start an empty cluster
dev                       install the dev overlay in it, in the namespace "perdure"
run COMMAND...            run a command where kubectl and the gateway can be reached
down
"""

import os
import sys

from tests.k8s import nodes

_DEV = """
from tests.k8s import installation, nodes
installation.Installation(nodes.choose()).install("dev")
"""


def main(args):
    node = nodes.choose()
    match args:
        case ["test", *options]:
            return test(node, options)
        case ["up"]:
            node.down()
            node.up()
        case ["dev"]:
            return node.call([sys.executable, "-c", _DEV])
        case ["run", *command] if command:
            return node.call(command)
        case ["down"]:
            node.down()
        case _:
            print(__doc__, file=sys.stderr)
            return 2
    return 0


def test(node, options):
    node.down()
    try:
        node.up()
        # The tests share their installations, so nothing after a failure can be trusted.
        return node.call([sys.executable, "-m", "pytest", "tests/k8s", "-vs", "-x", *options])
    finally:
        if os.environ.get("KEEP"):
            print(f"The cluster is still up. To end it: {sys.executable} -m tests.k8s down")
        else:
            node.down()


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
