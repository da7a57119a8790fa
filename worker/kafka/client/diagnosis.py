"""Why no connection comes about. aiokafka reports every cause alike, so this tries once more.

A connection that is merely dropped proves nothing, since a proxy does that for a broker that is
away. A finding is final only where the other side has shown what it wants. Credentials are sent
only under the configured protocol.
"""

import asyncio
import ssl
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from aiokafka import errors as codes
from aiokafka.conn import AIOKafkaConnection, collect_hosts
from aiokafka.protocol.admin import SaslHandShakeRequest
from aiokafka.protocol.metadata import MetadataRequest

from worker.kafka.client.internals import CLIENT_ID, has_negotiated
from worker.kafka.client.security import Security
from worker.kafka.client.tokens import TokenError, chain

_FAILURES = (codes.KafkaError, OSError, ValueError)  # the last for a wrong SCRAM signature
_WRONG_NAME = (62, 64)  # OpenSSL's codes for a host name and for an IP address
_SECONDS = 5.0


@dataclass(frozen=True)
class Finding:
    cause: str
    is_final: bool = True  # waiting will not help


class _Connection(AIOKafkaConnection):  # type: ignore[misc]
    """Keeps the answers that aiokafka passes over."""

    mechanisms: tuple[str, ...] = ()
    sends_token = False
    token_verdict = b""

    async def send(self, request: Any) -> Any:
        response = await super().send(request)
        self.mechanisms = tuple(getattr(response, "enabled_mechanisms", self.mechanisms))
        if self.sends_token and (verdict := getattr(response, "sasl_auth_bytes", None)):
            self.token_verdict = verdict
            raise codes.SaslAuthenticationFailed
        return response


async def diagnose(servers: str, security: Security) -> Finding | None:
    """None if a broker lets the worker in, or if none answers at all."""
    try:
        if security.tokens:  # first, so that a slow token is not taken for a silent broker
            await security.tokens.token()
    except TokenError as error:
        return Finding(str(error), error.is_final)
    probes = [_Probe(host, port, security) for host, port, _ in collect_hosts(servers, False)]
    finding = await _unless_one_works(probes)
    # A certificate may name the bootstrap address, and not those that the brokers advertise.
    advertised = {address for probe in probes for address in probe.brokers or ()}
    if security.settings.uses_tls and advertised and not advertised & {p.address for p in probes}:
        return await _unless_one_works([_Probe(*at, security) for at in sorted(advertised)])
    return finding


async def _unless_one_works(probes: list["_Probe"]) -> Finding | None:
    """Runs them all. None as soon as one is let in, else the first finding."""
    tasks = [asyncio.create_task(probe.run()) for probe in probes]
    try:
        with suppress(TimeoutError):
            for ending in asyncio.as_completed(tasks, timeout=_SECONDS):
                await ending
                if any(probe.brokers is not None for probe in probes):
                    return None
        return next(filter(None, (task.result() for task in tasks if task.done())), None)
    finally:
        for task in tasks:
            task.cancel()


class _Probe:
    def __init__(self, host: str, port: int, security: Security) -> None:
        self.address = host, port
        self.brokers: list[tuple[str, int]] | None = None  # once it is let in
        self._name = f"the broker at {host}:{port}"
        self._security = security
        self._settings = security.settings

    def _connection(self, **options: Any) -> _Connection:
        return _Connection(*self.address, client_id=CLIENT_ID, **options)

    async def run(self) -> Finding | None:
        connection = self._connection(**self._security.options)
        connection.sends_token = bool(self._security.tokens)
        try:
            await connection.connect()
            metadata = await connection.send(MetadataRequest([]))
        except TokenError as error:
            return Finding(str(error), error.is_final)
        except ConnectionRefusedError:
            return None
        except _FAILURES as error:
            cause = self._cause_in_error(error, connection)
            cause = cause or await self._cause_by_probing(connection)
            return Finding(" ".join(self._security.hide(cause).split())) if cause else None
        finally:
            connection.close()
        self.brokers = [(host, port) for _, host, port, *_ in metadata.brokers]
        return None

    def _cause_in_error(self, error: BaseException, connection: _Connection) -> str | None:
        name, settings = self._name, self._settings
        if isinstance(error, codes.UnsupportedSaslMechanismError):
            offered = ", ".join(connection.mechanisms)
            return f"{name} does not offer the mechanism {settings.mechanism}, only {offered}"
        if isinstance(error, codes.IllegalSaslStateError):
            return self._wants("takes no SASL login", tls=settings.uses_tls, sasl=False)
        if isinstance(error, codes.SaslAuthenticationFailed):
            if tokens := self._security.tokens:
                tokens.refused()
                verdict = connection.token_verdict.decode(errors="replace")
                return f"authentication failed: {name} refused the token {verdict}"
            return (
                f"authentication failed: {name} refused the password of the user "
                f"{settings.username} ({settings.mechanism})"
            )
        return self._about_certificates(error)

    def _about_certificates(self, error: BaseException) -> str | None:
        name, settings = self._name, self._settings
        for link in chain(error):
            if isinstance(link, ssl.SSLCertVerificationError):
                if link.verify_code in _WRONG_NAME:
                    return f"the certificate of {name} is not for the host name {self.address[0]}"
                trusted = settings.ca_file or "the system's CAs (kafka.security.ca_file is not set)"
                return (
                    f"the certificate of {name} fails verification against {trusted}: "
                    f"{link.verify_message.rstrip('.')}"
                )
            alert = str(getattr(link, "reason", "")).partition("_ALERT_")[2].lower()
            if "certificate" in alert or alert == "unknown_ca":
                if settings.cert_file:
                    return f"{name} refused the client certificate {settings.cert_file}: {alert}"
                return f"{name} wants a client certificate: set kafka.security.cert_file"
            if alert in ("handshake_failure", "protocol_version"):
                return f"{name} refused the TLS handshake: {alert}"
        return None

    def _wants(self, what: str, *, tls: bool, sasl: bool) -> str:
        protocol = "SASL_" * sasl + ("SSL" if tls else "PLAINTEXT")
        return (
            f"{self._name} {what}, but kafka.security.protocol is {self._settings.protocol}: "
            f"try {protocol}"
        )

    async def _cause_by_probing(self, dropped: _Connection) -> str | None:
        """After a connection was dropped without a word."""
        tls, sasl = self._settings.uses_tls, self._settings.uses_sasl
        context = self._security.options.get("ssl_context")
        if has_negotiated(dropped):  # so the transport is the right one
            offered = None if sasl else await self._mechanisms(context)
            wanted = f"wants a SASL login ({', '.join(offered or ())})"
            return self._wants(wanted, tls=tls, sasl=True) if offered else None
        if not tls:
            error = await self._handshake(ssl.create_default_context())
            speaks_tls = error is None or isinstance(error, ssl.SSLCertVerificationError)
            return self._wants("speaks TLS", tls=True, sasl=sasl) if speaks_tls else None
        if (error := await self._handshake(context)) is None:
            return None
        if cause := self._about_certificates(error):
            return cause
        if (offered := await self._mechanisms(None)) is not None:
            return self._wants("does not speak TLS", tls=False, sasl=bool(offered))
        return None

    async def _handshake(self, context: ssl.SSLContext | None) -> OSError | None:
        """Writes nothing: that would draw a reset, which can overtake the broker's alert."""
        try:
            reader, writer = await asyncio.open_connection(*self.address, ssl=context)
            try:
                with suppress(TimeoutError):
                    await asyncio.wait_for(reader.read(1), 1)
            finally:
                writer.transport.abort()
        except OSError as error:
            return error
        return None

    async def _mechanisms(self, context: ssl.SSLContext | None) -> tuple[str, ...] | None:
        """The SASL mechanisms on offer. None if no broker answers over this transport."""
        protocol = "SSL" if context else "PLAINTEXT"
        connection = self._connection(security_protocol=protocol, ssl_context=context)
        try:
            await connection.connect()
            with suppress(*_FAILURES):
                await connection.send(SaslHandShakeRequest("PLAIN"))
        except _FAILURES:
            return None
        finally:
            connection.close()
        return connection.mechanisms
