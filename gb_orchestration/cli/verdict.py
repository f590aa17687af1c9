"""The verdict commands."""

import typer

app = typer.Typer()
