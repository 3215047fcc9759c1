"""The `serve` command."""


def serve() -> None:
    """Serve the tools over MCP."""
    raise NotImplementedError
