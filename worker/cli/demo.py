"""`demo`: sample requests through an embedded Kafka cluster and a real model."""

import asyncio
import contextlib
import shlex
import shutil
import signal
import socket
import sys
import tempfile
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import yaml
from typer import Exit, Option

from worker.app.runtime import Runtime
from worker.app.settings import Settings, load_settings
from worker.app.starter import starter_folder
from worker.catalog.files import FileCatalog
from worker.cli.arguments import run_async
from worker.cli.terminal import err, out, show, show_indented, show_result, tell, working
from worker.errors import WorkerError
from worker.kafka.settings import KafkaSettings
from worker.observe import logs
from worker.observe.settings import HttpSettings, LogSettings
from worker.providers.local import model_folder
from worker.records.routes import RouteSettings

if TYPE_CHECKING:
    from worker.kafka.sending import Sender

_ORDER = "Hi, please send 40 units of A-1192 to our Leeds depot. Thanks, Dana"
_VAGUE_ORDER = "Hello, we would like to order some of part B-2040. Regards, Priya"
_EMERGENCY = "Our production line has stopped. We need A-1192 today!"
_COMPLAINT = "I was charged twice for my last order and would like a refund."
_SAMPLES = (
    ("A clean order", "Orders.Extract", _ORDER),
    ("An order with no quantity", "Orders.Extract", _VAGUE_ORDER),
    ("How urgent is it?", "Orders.ClassifyUrgency", _EMERGENCY),
    ("Which team should answer?", "Support.Route", _COMPLAINT),
)
_OWN_TEXT = "Please send 12 of C-7731. Thanks, Marco"
_ROUTE = RouteSettings()
# The model answered and the checks judged it: even a failure then shows a worker that works.
_EXPECTED_OUTCOMES = {"success", "attempts_exhausted", "rejected", "abstained"}
_JOIN_SECONDS = 60
_ANSWER_SECONDS = 300


def command(
    stay: Annotated[
        bool, Option("--stay", help="Keep running afterwards, for your own requests.")
    ] = False,
    config: Annotated[
        Path | None,
        Option(
            "--config", "-c", help="Take providers and intents from here. Default: the examples."
        ),
    ] = None,
) -> None:
    """Send sample emails through an embedded Kafka cluster and a real local model."""
    written = load_settings(config or starter_folder() / "config/worker.yaml")
    _require_extra(written, learns=config is None)
    logs.configure(LogSettings(level="warning"))
    for provider in written.providers.values():
        if provider.kind == "local" and provider.model:
            tell(f"Model: {provider.model} (downloaded on first use)")
            model_folder(provider.model)
    with (
        _embedded_cluster() as broker,
        tempfile.TemporaryDirectory(prefix="intent-demo-") as folder,
    ):
        catalog = written.catalog
        if config is None:  # the last scene adds files
            copy = shutil.copytree(catalog.path, Path(folder, "intents"))
            catalog = catalog.model_copy(update={"path": copy})
        settings = written.model_copy(
            update={
                "catalog": catalog,
                "kafka": KafkaSettings(bootstrap_servers=broker),
                "routes": {"default": _ROUTE},
                "http": _free_http(written.http.port),
                "shutdown_timeout": 5.0,
            }
        )
        raise Exit(run_async(_Demo(settings, Path(folder), stay, learns=config is None).run()))


def _require_extra(settings: Settings, learns: bool) -> None:
    needed = ["confluent_kafka", *["onnxruntime", "sklearn"] * learns]
    if any(provider.kind == "local" for provider in settings.providers.values()):
        needed += ["mistralrs", "huggingface_hub"]
    if missing := [module for module in needed if not find_spec(module)]:
        raise WorkerError(
            f"The demo needs the `demo` extra (not installed: {', '.join(missing)}). In a clone, "
            "run `make demo` or pip install '.[demo]'; else install again as intent-worker[demo]."
        )


@contextlib.contextmanager
def _embedded_cluster() -> Iterator[str]:
    """librdkafka's in-memory cluster, which lives as long as the producer that owns it."""
    from confluent_kafka import Producer

    with Producer({"test.mock.num.brokers": 1, "log_level": 0}) as owner:
        (broker,) = owner.list_topics(timeout=30).brokers.values()
        yield f"{broker.host}:{broker.port}"


def _free_http(port: int) -> HttpSettings:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        port = 0
    return HttpSettings(port=port)


async def _send(sender: "Sender", number: int, intent: str, text: str) -> str:
    """Shows the request and its result, and returns the outcome."""
    show(f"Sent to {_ROUTE.requests}, for {intent}:")
    show_indented(text, "italic")
    request = {"id": f"demo-{number}", "intent": intent, "input": text}
    with err.status("Waiting for the result"):
        result = await asyncio.wait_for(sender.send(request, wait=True), _ANSWER_SECONDS)
    assert result, "a send that waits returns the result"
    show_result(result)
    return result.outcome


class _Demo:
    def __init__(self, settings: Settings, folder: Path, stay: bool, learns: bool) -> None:
        self._settings = settings
        self._folder = folder
        self._learns = learns
        self._stay = stay
        self._runtime = Runtime(settings)
        self._stack = contextlib.AsyncExitStack()

    async def run(self) -> int:
        """Returns the exit code."""
        async with self._stack:
            # A task of its own, so that a signal cancels the samples and never the shutdown.
            showing = asyncio.create_task(self._show())
            for number in (signal.SIGINT, signal.SIGTERM):
                with contextlib.suppress(NotImplementedError):  # Windows
                    asyncio.get_running_loop().add_signal_handler(number, showing.cancel)
            await asyncio.wait([showing])
            if showing.cancelled():
                err.print("Stopping.")
                return 0 if self._stay else 130
            try:
                return showing.result()
            except TimeoutError:
                tell("The demo failed: the worker did not answer in time.", "red")
                return 1

    async def _show(self) -> int:
        # Kafka's and aiohttp's imports would slow other commands.
        from worker.app.service import Service
        from worker.kafka.sending import Sender

        kafka = self._settings.kafka
        with working("Loading the model"):
            await self._stack.enter_async_context(self._runtime)
        with working(f"Starting the worker on the embedded Kafka at {kafka.bootstrap_servers}"):
            async with asyncio.timeout(_JOIN_SECONDS):
                service = await self._stack.enter_async_context(Service(self._runtime))
                await service.ready()
        outcomes = await self._send_samples(Sender(service.cluster, _ROUTE))
        if unexpected := set(outcomes) - _EXPECTED_OUTCOMES:
            tell(f"The demo failed: {', '.join(sorted(unexpected))}.", "red")
            return 1
        accepted = outcomes.count("success")
        where = f"{accepted} to {_ROUTE.results}, {len(outcomes) - accepted} to {_ROUTE.failures}"
        show(f"\n{len(outcomes)} requests went through Kafka: {where}.")
        if self._stay:
            self._explain_how_to_send(service.address)
            await asyncio.Event().wait()
        out.print("To send your own text: make demo ARGS=--stay, or intent-worker demo --stay")
        return 0

    async def _send_samples(self, sender: "Sender") -> list[str]:
        known = {intent.name for intent in self._runtime.catalog.snapshot}
        samples = [sample for sample in _SAMPLES if sample[1] in known]
        if not samples and not self._stay:
            raise WorkerError("The catalog has none of the example intents: add --stay to try it.")
        outcomes, scenes = [], len(samples) + self._learns
        for number, (title, intent, text) in enumerate(samples, 1):
            show(f"\n{number}/{scenes} {title}", "bold cyan")
            outcomes.append(await _send(sender, number, intent, text))
        if self._learns:
            from worker.cli import demo_learning as scene

            show(f"\n{scenes}/{scenes} An intent learns, and then needs no model", "bold cyan")
            await scene.teach_the_example(self._settings)
            assert isinstance(self._runtime.catalog, FileCatalog)
            self._runtime.catalog.reload()
            outcomes.append(await _send(sender, scenes, scene.INTENT, scene.TICKET))
        return outcomes

    def _explain_how_to_send(self, metrics: str) -> None:
        script = Path(sys.executable).with_name("intent-worker")
        program = [str(script)] if script.is_file() else [sys.executable, "-P", "-m", "worker"]
        config = str(self._write_config())
        line = [*program, "send", "--config", config, "--wait", "Orders.Extract", _OWN_TEXT]
        show(f"\nBroker:  {self._settings.kafka.bootstrap_servers}")
        show(f"Metrics: {metrics}")
        show("Send your own text from another terminal:")
        show(f"  {shlex.join(line)}")
        show("Ctrl-C stops the demo.")

    def _write_config(self) -> Path:
        """What `send` needs to find this cluster and read the catalog, from any folder."""
        settings = self._settings
        content = {
            "catalog": {"path": str(settings.catalog.path)},
            "providers": {
                name: provider.model_dump(include={"kind", "model", "prices"})
                for name, provider in settings.providers.items()
            },
            "kafka": {"bootstrap_servers": settings.kafka.bootstrap_servers},
        }
        path = self._folder / "worker.yaml"
        path.write_bytes(yaml.safe_dump(content, encoding="utf-8"))
        return path
