"""Kills the command in the middle of a turn with writes."""

import asyncio
import json
import random
import subprocess
import threading
import time

import pytest

from gateway import Agent, Gateway
from gateway.cli.person import local_caller
from tests.support.command import COMMAND
from tests.support.depot import configured, trail
from tests.support.scripted_model import ScriptedModel, calls, say
from tests.support.server import Server

pytestmark = pytest.mark.anyio
REQUESTS_IN_A_TURN = 10


class Turn:
    """Six writes in three steps. `reached` is set at one of the turn's requests, to model or backend."""

    def __init__(self, fatal_request):
        self.reached, self._left, self._steps = threading.Event(), fatal_request, 0

    def backend(self, received):
        self._left -= 1
        if self._left == 0:
            self.reached.set()
        time.sleep(0.002)
        return {}

    def model(self, body):
        self.backend(body)
        self._steps += 1
        name = f"write-{self._steps}"
        writes = ("createItem", {"name": f"{name}a"}), ("putItem", {"id": "1", "name": f"{name}b"})
        return calls(*writes) if self._steps <= 3 else say("Done.")


@pytest.mark.parametrize("seed", range(4))
async def test_a_kill_leaves_a_store_a_conversation_and_every_write_audited(tmp_path, seed):
    chance = random.Random(seed)
    turn = Turn(chance.randint(2, REQUESTS_IN_A_TURN))
    with Server(turn.backend) as server, ScriptedModel(turn.model) as model:
        config = configured(tmp_path, server.url)
        words = ["ask", config, "Write."] if seed % 2 else ["chat", config]
        command = [*COMMAND, *words, "--yes", "--model-url", model.url]
        with subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0, cwd=tmp_path) as process:
            process.stdin.write(b"Write.\n")
            reached = await asyncio.to_thread(turn.reached.wait, 60)
            time.sleep(chance.uniform(0, 0.006))
            process.kill()
        assert reached
        with ScriptedModel([say("Resumed.")]) as next_model:
            async with Gateway(config) as gateway:
                assert await gateway.store.run("PRAGMA integrity_check") == [("ok",)]
                audited = {json.loads(e.arguments)["name"]: e.outcome for e in await trail(gateway)}
                agent = Agent(gateway, "scripted", model_url=next_model.url, caller=local_caller())
                assert await agent.resume()
                assert await agent.ask("And now?") == "Resumed."
    seen = [received.json["name"] for received in server.requests if received.body]
    history = json.dumps(next_model.requests[0]["messages"])
    assert seen and not next_model.refusals
    assert all(name in audited and name in history for name in seen)
    assert all(name in seen for name, outcome in audited.items() if outcome == "done")
