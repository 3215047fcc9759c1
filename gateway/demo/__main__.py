"""`python -m gateway.demo [PORT]` runs the shop alone."""

import time
from contextlib import suppress
from typing import Annotated

import typer

from gateway.demo.shop import API_KEY, running_shop
from gateway.errors import ConfigError


def main(port: Annotated[int, typer.Argument(min=0, max=65535, help="0 picks a free one.")] = 8000) -> None:
    """Run the demo shop on loopback until Ctrl-C."""
    try:
        with suppress(KeyboardInterrupt), running_shop(port) as base_url:
            typer.echo(f"The shop is at {base_url} and its API key is {API_KEY}. Ctrl-C stops it.")
            while True:
                time.sleep(3600)
    except ConfigError as error:
        typer.echo(error, err=True)
        raise typer.Exit(error.exit_code) from error


if __name__ == "__main__":
    typer.run(main)
