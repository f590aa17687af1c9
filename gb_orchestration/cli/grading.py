"""The grading commands."""

import typer

app = typer.Typer()
