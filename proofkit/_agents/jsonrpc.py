"""JSON-RPC 2.0 with one message a line, as ACP and MCP's stdio transport both have it."""

import asyncio
import contextlib
import itertools
import json
from collections.abc import Awaitable, Callable
from typing import Any, TypeAlias

from proofkit._evidence.events import Json

Frame: TypeAlias = dict[str, Any]
Handler: TypeAlias = Callable[[str, Json], Awaitable[Json]]

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603


class RpcError(Exception):
    def __init__(self, code: int, message: str, data: Json = None) -> None:
        super().__init__(message)
        self.code = code
        self.member = {"code": code, "message": message, **({} if data is None else {"data": data})}


def encode(**members: Json) -> bytes:
    return json.dumps({"jsonrpc": "2.0", **members}, separators=(",", ":")).encode() + b"\n"


def result_of(response: Frame) -> Json:
    match response:
        case {"error": {"code": int(code), "message": str(message)} as error}:
            raise RpcError(code, message, error.get("data"))
        case {"result": result}:
            return result
    raise RpcError(INVALID_REQUEST, "The response has neither a result nor a well-formed error.")


class RpcPeer:
    """One end of a connection, on which both ends may send requests."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.closed = False
        self._reader = reader
        self._writer = writer
        self._ids = itertools.count(1)
        self._waiting: dict[int, asyncio.Future[Frame]] = {}
        self._handling: set[asyncio.Task[None]] = set()

    def write(self, line: bytes) -> None:
        if not self._writer.is_closing():
            self._writer.write(line)

    def notify(self, method: str, params: Json) -> None:
        self.write(encode(method=method, params=params))

    async def request(self, method: str, params: Json, *, on_cancel: str | None = None) -> Json:
        """Raises `RpcError`, or `ConnectionError` if the other end leaves. `on_cancel` is a notification to send."""
        if self.closed:
            raise ConnectionResetError
        number = next(self._ids)
        self._waiting[number] = asyncio.get_running_loop().create_future()
        self.write(encode(id=number, method=method, params=params))
        try:
            return result_of(await self._waiting[number])
        except asyncio.CancelledError:
            if on_cancel:
                self.notify(on_cancel, {"requestId": number})
            raise
        finally:
            del self._waiting[number]

    async def serve(self, handler: Handler, *, answer_noise: bool = True) -> None:
        """Handle requests and notifications, each in a task of its own, until the other end leaves."""
        try:
            with contextlib.suppress(ConnectionError):
                while line := await self._reader.readline():
                    if line.strip() and (error := self._receive(line, handler)) and answer_noise:
                        self.write(encode(id=None, error=error.member))
            await asyncio.sleep(0)  # what can be answered at once still is
        finally:
            self.closed = True
            for task in self._handling:
                task.cancel()
            for response in self._waiting.values():
                if not response.done():
                    response.set_exception(ConnectionResetError())
            await asyncio.gather(*self._handling, return_exceptions=True)
            self._writer.close()

    def _receive(self, line: bytes, handler: Handler) -> RpcError | None:
        try:
            frame = json.loads(line)
        except (ValueError, RecursionError):
            return RpcError(PARSE_ERROR, "Parse error")
        match frame:
            case {"method": str()}:
                task = asyncio.create_task(self._handle(frame, handler))
                self._handling.add(task)
                task.add_done_callback(self._handling.discard)
            case {"id": number} if "result" in frame or "error" in frame:
                if isinstance(number, int) and number in self._waiting and not self._waiting[number].done():
                    self._waiting[number].set_result(frame)
            case _:
                return RpcError(INVALID_REQUEST, "Invalid request")
        return None

    async def _handle(self, frame: Frame, handler: Handler) -> None:
        try:
            outcome = {"result": await handler(frame["method"], frame.get("params"))}
        except RpcError as error:
            outcome = {"error": error.member}
        if "id" in frame:
            self.write(encode(id=frame["id"], **outcome))
