"""The worker command."""

from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def worker(slots: Annotated[int, typer.Option(metavar="N", min=1, help="How many steps to run at once.")] = 1) -> None:
    """Run steps and shards for a project that spans several machines."""
    from gb_orchestration.automation.cluster import check_cluster
    from gb_orchestration.project import Project
    from gb_orchestration.store.database import Database

    project = Project.current()
    check_cluster(project)
    # A wrong URL is explained here. `open_database` would keep the connection, for the forked processes to share.
    Database(project.database_url)
    from gb_orchestration.automation.cluster_worker import run_worker

    raise typer.Exit(run_worker(project, slots))
