"""The training commands."""

import typer

app = typer.Typer()
