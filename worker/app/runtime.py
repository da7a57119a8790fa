"""The public `Runtime`: a project that can be opened, and then runs intents."""

import asyncio
import datetime
import uuid
from collections.abc import Collection, Iterable, Mapping
from contextlib import AbstractContextManager, AsyncExitStack, closing
from functools import cached_property
from typing import Any, Self, TypeVar, overload

from msgspec.structs import replace

from worker.app.project import Project
from worker.catalog.base import CheckedCatalog
from worker.catalog.definition import IntentDefinition, Limits
from worker.catalog.files import FileCatalog
from worker.catalog.intent import Intent
from worker.catalog.linking import link_one
from worker.documents.pdf import PdfParser
from worker.documents.storage import Storage
from worker.errors import IntentDisabledError, WorkerError
from worker.formats import strictjson
from worker.providers.calls import Attachment
from worker.providers.gateway import Gateway
from worker.runtime import ambient
from worker.runtime.engine import Engine
from worker.runtime.memory import Memory
from worker.runtime.policy import LIBRARY
from worker.runtime.request import InvalidRequest, Request, read_request, tenant_if_any
from worker.runtime.result import Result, refusal
from worker.spending.office import open_office
from worker.spending.store import open_store

T = TypeVar("T")


class Runtime(Project):
    """`async with` starts the plugins and providers, and watches the catalog."""

    _open: AsyncExitStack | None = None
    _started: Collection[str] | None = None  # see `only_for`

    @cached_property
    def engine(self) -> Engine:
        engine = Engine(self.catalog, self.scope, Gateway(self.providers, self.settings.providers))
        engine.fetcher.storage = Storage(self.settings.storage)
        for observer in self.host.observers:
            engine.events.subscribe(observer)
        return engine

    async def __aenter__(self) -> Self:
        if self._open:
            raise WorkerError("This runtime is already open.")
        async with AsyncExitStack() as stack:
            if isinstance(catalog := self.catalog, CheckedCatalog):
                if catalog.scope is not self.scope:  # another runtime took it while this was closed
                    catalog = catalog.checked_against(self.scope)
                    self.catalog = self.engine.catalog = catalog
                catalog.is_in_use = True
                stack.callback(setattr, catalog, "is_in_use", False)
            await asyncio.to_thread(lambda: self.catalog.snapshot)
            await self.host.start(stack, self.settings.data_dir)
            stack.push_async_callback(self.engine.gateway.close)
            await self.engine.gateway.start(self._started)
            if self.settings.uses_store:  # after the providers, which its batch jobs use
                await self._open_store(stack)
            stack.callback(self.engine.consultant.close)
            self.engine.fetcher.parser = stack.enter_context(closing(PdfParser()))
            if self.settings.memory:
                self.engine.memory = Memory(self.settings.memory)
                stack.push_async_callback(self.engine.memory.store.close)
            if isinstance(self.catalog, FileCatalog):
                await stack.enter_async_context(self.catalog)
            self._open = stack.pop_all()
        return self

    async def _open_store(self, stack: AsyncExitStack) -> None:
        settings, engine = self.settings, self.engine
        store = open_store(settings.store, settings.data_dir)
        stack.push_async_callback(store.close)
        upstreams = engine.gateway.upstreams
        is_silent = any(route.content == "none" for route in settings.routes.values())
        engine.office = await stack.enter_async_context(
            open_office(store, settings.budgets, settings.journal, upstreams, is_silent)
        )

    async def __aexit__(self, *_: object) -> None:
        stack, self._open = self._open, None
        if stack:
            await stack.aclose()

    def ambient(self) -> AbstractContextManager[None]:
        """Inside it, and in tasks started there while it lasts, `run_intent` uses this runtime."""
        return ambient.ambient(self)

    @overload
    async def run(
        self, intent: str | IntentDefinition, input: Any, *, as_type: type[T], **options: Any
    ) -> Result[T]: ...

    @overload
    async def run(
        self, intent: str | IntentDefinition, input: Any, **options: Any
    ) -> Result[Any]: ...

    async def run(  # type: ignore[misc]
        self,
        intent: str | IntentDefinition,
        input: Any,
        *,
        as_type: Any = None,
        version: str | int | None = None,
        limits: Limits | Mapping[str, Any] | None = None,
        deadline: datetime.datetime | str | None = None,
        attachments: Iterable[Attachment | Mapping[str, str]] | None = None,
        context: Any = None,
        tenant: str | int | None = None,
        id: str | None = None,
        key: str | bytes | None = None,
    ) -> Result[Any]:
        """A wrong answer, a provider's error or a reached limit is a failed result.

        Only a mistake in the call raises, and before any model call: IntentNotFoundError,
        IntentDisabledError, ShapeMismatchError, DefinitionError, or ValueError for `limits`.
        """
        if not self._open:
            raise WorkerError("Open the runtime first: `async with runtime:`.")
        request_id = id or uuid.uuid4().hex
        if not isinstance(key, bytes | None):
            key = strictjson.encodable(str(key))
        canary_key = key or strictjson.encodable(str(request_id))
        chosen = self._choose(intent, None if version is None else str(version), canary_key)
        wanted = chosen.shape.converter if chosen.shape.kind == "python" else None
        if as_type is not None:
            wanted = chosen.shape.converter_for(as_type, chosen.name)
        own_limits = None if limits is None else Limits.model_validate(limits)
        extras = {
            "version": version,
            "deadline": deadline,
            "attachments": attachments and list(attachments),
            "context": context,
            "tenant": tenant,
        }
        written = {"id": request_id, "intent": chosen.name, "input": input}
        written |= {key: value for key, value in extras.items() if value is not None}
        try:
            request = read_request(strictjson.plain(written), request_id)
        except strictjson.JsonError as error:
            stop = refusal("invalid_request", f"The request is not JSON data: {error}.")
            request_id = strictjson.encodable(request_id)
            request = InvalidRequest(stop, request_id, tenant=tenant_if_any(written))
        if isinstance(request, Request):
            request = replace(request, definition=chosen, as_type=wanted, limits=own_limits)
        return (await self.engine.submit(request, LIBRARY)).result

    def _choose(
        self, intent: str | IntentDefinition, version: str | None, key: str | bytes
    ) -> Intent:
        if isinstance(intent, str):
            chosen = self.catalog.snapshot.resolve(intent, version, key=key)
        else:
            chosen = link_one(Intent.from_code(intent, self.scope), self.catalog.snapshot)
        if not chosen.enabled or chosen.paused:
            state = "paused" if chosen.enabled else "disabled"
            raise IntentDisabledError(f"{chosen.name} version {chosen.version} is {state}.")
        return chosen


def only_for(runtime: Runtime, providers: Collection[str]) -> Runtime:
    """Opening it then starts no other provider, so no other needs its key."""
    runtime._started = providers
    return runtime


@overload
async def run_intent(
    intent: str | IntentDefinition, input: Any, *, as_type: type[T], **options: Any
) -> Result[T]: ...


@overload
async def run_intent(intent: str | IntentDefinition, input: Any, **options: Any) -> Result[Any]: ...


async def run_intent(intent: str | IntentDefinition, input: Any, **options: Any) -> Result[Any]:
    """`Runtime.run` on the ambient runtime. Raises NoAmbientRuntimeError without one."""
    runtime: Runtime = ambient.current()
    return await runtime.run(intent, input, **options)
