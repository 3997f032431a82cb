"""The official conformance suite, and a public server."""

from tests.support.node import node, node_modules

_PACKAGES = (
    "@modelcontextprotocol/conformance@0.2.0-alpha.12",
    "@modelcontextprotocol/server-filesystem@2026.8.31",
)


def command(package):
    script = node_modules(*_PACKAGES) / "@modelcontextprotocol" / package / "dist" / "index.js"
    return [str(node()), str(script)]


if __name__ == "__main__":
    print(*command("conformance"))
