"""`worker`: advancing the runs that `serve` queues."""

from typing import Annotated

from typer import Option

from bmad_graph._cli import options
from bmad_graph._cli.output import print_json


def worker(
    max_running: Annotated[int, Option("--max-running", metavar="N", min=1, max=1000, help="Runs at once.")] = 20,
    project: options.Project = None,
    as_json: options.AsJson = False,
) -> None:
    """Advance queued runs, with Postgres and Temporal, until stopped."""
    import asyncio
    import logging
    import signal

    from bmad_graph._pack.pack import Pack
    from bmad_graph._settings import load_settings
    from bmad_graph._workers.choice import cluster_for

    folder = options.project_folder(project)
    cluster = cluster_for(folder, load_settings(folder))
    Pack.open(folder)
    from bmad_graph._workers.worker import RunWorker

    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("bmad_graph._workers").setLevel(logging.INFO)

    async def work() -> None:
        closing, loop = asyncio.Event(), asyncio.get_running_loop()

        def close(number: int, _: object) -> None:
            signal.signal(number, signal.SIG_DFL)  # A second signal ends it at once, which loses nothing more.
            loop.call_soon_threadsafe(closing.set)

        earlier = {number: signal.signal(number, close) for number in (signal.SIGINT, signal.SIGTERM)}
        try:
            await RunWorker(cluster, max_running).work(closing)
        finally:
            for number, handler in earlier.items():
                signal.signal(number, handler)

    asyncio.run(work())
    if as_json:
        print_json({"status": "stopped"})
