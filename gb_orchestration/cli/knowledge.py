"""The knowledge commands."""

import typer

app = typer.Typer()
