"""The commands for labels and verdicts from people and from elsewhere."""

import typer

app = typer.Typer()
