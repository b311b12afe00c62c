"""A run's events, server-sent. They are read from the store, so it does not matter who advances the run."""

import asyncio
import json
import time
from collections.abc import AsyncIterator

from starlette.concurrency import run_in_threadpool

from bmad_graph._errors import BmadError
from bmad_graph._runs.jobs import GOING_ON
from bmad_graph._server.service import Service

MAX_STREAMS = 200
POLL_SECONDS = 0.2
KEEP_ALIVE_SECONDS = 15
RECONNECT_MILLISECONDS = 3_000
ENDING_POLLS = 10
"""A run's last events follow its status by a moment. A killed run's never come."""


class Streams:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._open = 0

    def require_room(self) -> None:
        if self._open >= MAX_STREAMS:
            raise BmadError("too_many_streams", f"{MAX_STREAMS} event streams are open already. Try again shortly.")

    async def follow(self, session_id: str, after: int) -> AsyncIterator[str]:
        """An event's id is its place in the log. Once the run ends or waits, a `result` closes the stream."""
        self._open += 1
        try:
            yield f"retry: {RECONNECT_MILLISECONDS}\n\n"
            async for text in self._events(session_id, after):
                yield text
        except BmadError as error:
            yield f"event: error\ndata: {json.dumps({'error': {'code': error.code, 'message': error.message}})}\n\n"
        finally:
            self._open -= 1

    async def _events(self, session_id: str, after: int) -> AsyncIterator[str]:
        store, count, has_ended, stopped_polls, spoke = self._service.store(session_id), 0, False, 0, time.monotonic()
        while not self._service.closing.is_set():
            result = (await run_in_threadpool(self._service.inspect, session_id)).result
            for line in await run_in_threadpool(store.event_lines, count):
                count, kind = count + 1, json.loads(line).get("type")
                has_ended = has_ended if kind == "notice" else kind == "run_ended"
                if count > after:
                    yield f"id: {count}\ndata: {line}\n\n"
            stopped_polls = 0 if result.status in GOING_ON else stopped_polls + 1
            if stopped_polls > (0 if has_ended else ENDING_POLLS):
                yield f"event: result\ndata: {result.model_dump_json()}\n\n"
                return
            if time.monotonic() - spoke > KEEP_ALIVE_SECONDS:
                spoke = time.monotonic()
                yield ": still here\n\n"
            await asyncio.sleep(POLL_SECONDS)
