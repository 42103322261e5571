"""A workflow of three steps on Relevo and on Temporal's dev server.

Each step does nothing, and is worked from this process. Both servers keep their state on the disk.
It needs `temporal` on the PATH and the package `temporalio`:

    python3 benches/temporal.py target/release/relevo
"""

# The SDK is not installed where the types are checked.
# mypy: allow-untyped-decorators

import asyncio
import json
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any

from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

STEPS = 3
ROUNDS = 3
SECONDS_A_RUN = 3
MOST_AT_ONCE = 16

RunWorkflow = Callable[[], Awaitable[None]]


@activity.defn
async def step() -> None:
    pass


@workflow.defn
class ThreeSteps:
    @workflow.run
    async def run(self) -> None:
        for _ in range(STEPS):
            await workflow.execute_activity(step, start_to_close_timeout=timedelta(minutes=1))


class Relevo:
    """Adds three chained cards to a queue of their own, and works them in turn."""

    def __init__(self, port: int, token: str) -> None:
        self.port = port
        self.token = token

    async def connect(self, queue: str) -> RunWorkflow:
        reader, writer = await asyncio.open_connection("127.0.0.1", self.port)

        async def post(route: str, body: object) -> Any:
            text = json.dumps(body)
            head = f"POST {route} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {self.token}\r\n"
            writer.write(f"{head}Content-Length: {len(text)}\r\n\r\n{text}".encode())
            answer = (await reader.readuntil(b"\r\n\r\n")).decode()
            assert answer.startswith("HTTP/1.1 200"), answer
            length = int(answer.split("content-length: ")[1].split()[0])
            return json.loads(await reader.readexactly(length))

        async def run_workflow() -> None:
            keys = [f"{uuid.uuid4()}-{number}" for number in range(STEPS)]
            cards = [
                {"title": "step", "queue": queue, "key": key, "after": keys[:number][-1:]}
                for number, key in enumerate(keys)
            ]
            await post("/v1/batches", {"cards": cards})
            for _ in range(STEPS):
                [claim] = await post("/v1/claims", {"queue": queue})
                answer = await post("/v1/completions", {"results": [{"token": claim["token"]}]})
                assert answer["results"] == [{"state": "done"}], answer

        return run_workflow


def free_port() -> int:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return int(listener.getsockname()[1])


@contextmanager
def server(command: list[str], port: int) -> Iterator[None]:
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        while True:
            assert process.poll() is None, f"{command[0]} has ended"
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.05)
        yield
    finally:
        process.terminate()
        process.wait()


async def rate(callers: list[RunWorkflow]) -> float:
    """Workflows a second, while each caller runs one after another."""
    start = time.monotonic()

    async def repeat(run_workflow: RunWorkflow) -> int:
        count = 0
        while time.monotonic() < start + SECONDS_A_RUN:
            await run_workflow()
            count += 1
        return count

    counts = await asyncio.gather(*map(repeat, callers))
    return sum(counts) / (time.monotonic() - start)


async def compare(relevo: Relevo, temporal_port: int) -> None:
    client = await Client.connect(f"127.0.0.1:{temporal_port}")

    async def on_temporal() -> None:
        await client.execute_workflow(ThreeSteps.run, id=str(uuid.uuid4()), task_queue="bench")

    worker = Worker(
        client,
        task_queue="bench",
        workflows=[ThreeSteps],
        activities=[step],
        workflow_runner=UnsandboxedWorkflowRunner(),
    )
    async with worker:
        await on_temporal()
        print("| At once | Relevo, workflows /s | Temporal | Ratio (range) |\n|---|---|---|---|")
        for at_once in (1, MOST_AT_ONCE):
            on_relevo = [await relevo.connect(f"q{number}") for number in range(at_once)]
            rounds = [(await rate(on_relevo), await rate([on_temporal] * at_once)) for _ in range(ROUNDS)]
            ours, theirs = (statistics.median(side) for side in zip(*rounds))
            ratios = sorted(our / their for our, their in rounds)
            spread = f"{statistics.median(ratios):.1f}x ({ratios[0]:.1f} to {ratios[-1]:.1f})"
            print(f"| {at_once} | {ours:.0f} | {theirs:.1f} | {spread} |")


def main() -> None:
    our_port = free_port()
    their_port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        relevo = [sys.argv[1], "-C", folder]
        subprocess.run([*relevo, "init"], check=True, capture_output=True)
        ours = [*relevo, "serve", f"--listen=127.0.0.1:{our_port}"]
        theirs = ["temporal", "server", "start-dev", "--headless", "--ip", "127.0.0.1"]
        theirs += ["--port", str(their_port), "--db-filename", f"{folder}/temporal.db"]
        with server(theirs, their_port), server(ours, our_port):
            token_file = Path(folder, ".relevo/token")
            while not token_file.exists():
                time.sleep(0.05)
            asyncio.run(compare(Relevo(our_port, token_file.read_text().strip()), their_port))


if __name__ == "__main__":
    main()
