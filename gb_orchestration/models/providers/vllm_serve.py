"""A checkpoint behind a `vllm serve` of its own, started at the first request and stopped with the engine.

The server's port is not in the profile, so stored answers are found again without starting it.
"""

import asyncio
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx2

from gb_orchestration.errors import GbError, Incomplete
from gb_orchestration.files.documents import read_document
from gb_orchestration.models.calls import CallError, Chat, Fault, Judgement, Reply
from gb_orchestration.models.profile import Profile
from gb_orchestration.models.provider import Provider
from gb_orchestration.models.providers.vllm import Vllm
from gb_orchestration.process_group import process_group

SERVED_NAME = "under-test"
START_SECONDS, STOP_SECONDS = 1800, 15  # the start may include a download
AT_ONCE = 32
LORA_RANKS = (8, 16, 32, 64, 128, 256, 320, 512)  # the values that --max-lora-rank takes
_PRIVATE = {
    "VLLM_NO_USAGE_STATS": "1",
    "DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
}


class VllmServe(Provider):
    """Hands each call to the `vllm` provider once the server is up."""

    remote = False  # the engine's timeout would run out while the model loads

    def __init__(self, profile: Profile, program: str) -> None:
        super().__init__(profile)
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self._url = f"http://127.0.0.1:{port}"
        address = ("--host", "127.0.0.1", "--port", str(port), "--load-format", "safetensors")
        with ExitStack() as started:
            self._log = started.enter_context(tempfile.TemporaryFile())
            self._process = subprocess.Popen(
                [program, "serve", *_model_arguments(profile.model), *address],
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=subprocess.STDOUT,
                env=os.environ | _PRIVATE,
                process_group=started.enter_context(process_group(signal.SIGTERM, STOP_SECONDS)),
            )
            self._stop = started.pop_all().close
        served = {"provider": "vllm", "model": SERVED_NAME, "base_url": self._url}
        self._served = Vllm(Profile(**profile.model_dump() | served))
        self._ready = asyncio.ensure_future(self._wait_until_ready())
        self._room = asyncio.Semaphore(min(profile.concurrency, AT_ONCE))

    async def judge(self, request: Judgement) -> Reply:
        """Answer by label probabilities."""
        return await self._when_ready(lambda: self._served.judge(request))

    async def chat(self, request: Chat) -> Reply:
        """Continue a conversation."""
        return await self._when_ready(lambda: self._served.chat(request))

    async def close(self) -> None:
        """Stop the server, and wait for it, so that its GPU is free for the next one."""
        self._ready.cancel()
        await asyncio.to_thread(self._stop)
        self._process.wait()
        await self._served.close()

    async def _when_ready(self, send: Callable[[], Awaitable[Reply]]) -> Reply:
        await asyncio.shield(self._ready)
        async with self._room:
            if self._process.poll() is not None:
                raise Incomplete(f"{self._stopped()} What was done is kept; run the same command again.")
            try:
                return await asyncio.wait_for(send(), self.profile.timeout)
            except TimeoutError:
                raise CallError(Fault.OUTAGE, f"no reply within {self.profile.timeout:g} s") from None

    async def _wait_until_ready(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        async with httpx2.AsyncClient(trust_env=False) as client:
            while time.monotonic() < deadline:
                if self._process.poll() is not None:
                    raise GbError(f"{self._stopped()} To run it without vLLM, set `ask_with` to transformers.")
                with suppress(httpx2.HTTPError):
                    if (await client.get(f"{self._url}/health")).is_success:
                        return
                await asyncio.sleep(0.5)
        raise Incomplete(f"`vllm serve` did not load {self.profile.model} in {START_SECONDS} s. Run it again.")

    def _stopped(self) -> str:
        self._log.seek(0)
        lines = self._log.read().decode(errors="replace").strip().splitlines() or ["it wrote nothing"]
        # The first error is the cause. Those after it only say that the engine is gone.
        cause = next((found[0] for line in lines if (found := re.search(r"\w+Error: .+", line))), lines[-1])
        return f"`vllm serve` stopped while serving {self.profile.model} ({cause[:500]})."


def connect(profile: Profile) -> Provider:
    """Start a server for the profile's folder or Hugging Face model."""
    program = shutil.which("vllm") or shutil.which("vllm", path=Path(sys.executable).parent)
    if program is None:
        raise GbError(
            f"{profile.model} is run by `vllm serve`, which is not on PATH. "
            'Install the extra from the project\'s source folder: pip install ".[vllm]"'
        )
    return VllmServe(profile, program)


def _model_arguments(model: str) -> list[str]:
    folder = Path(model)
    if not (adapter := folder / "adapter_config.json").exists():
        return [model, "--served-model-name", SERVED_NAME]
    config = read_document(adapter)
    base = str(config["base_model_name_or_path"])
    if base.startswith("-"):
        raise GbError(f"{adapter}: {base!r} is not a model. Mend base_model_name_or_path.")
    needed = max([config.get("r", 0), *(config.get("rank_pattern") or {}).values()])
    rank = next((one for one in LORA_RANKS if one >= needed), needed)
    lora = ["--enable-lora", "--max-lora-rank", str(rank), "--lora-modules", f"{SERVED_NAME}={folder}"]
    # An adapter saved with its tokenizer may have been trained with another chat template than the base model's.
    return [base, *lora, *(["--tokenizer", model] if (folder / "tokenizer_config.json").exists() else [])]
