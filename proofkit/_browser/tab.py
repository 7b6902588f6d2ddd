"""A page as proofkit's own DevTools connection sees it: its frames, and proofkit's script in each."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from functools import cache
from importlib import resources
from typing import Any, TypeVar

from attrs import frozen

from proofkit._browser.box import EVERYWHERE, Box
from proofkit._browser.devtools import DevToolsError, Fields, TargetSession

T = TypeVar("T")

_WORLD = "proofkit"
_PARTS = "geometry tree text paint watch freeze images navigating changing reveal masks panes passwords state exports"
_REPORTS = 3
_DEPTH = 40  # Chromium cannot send a tree that is nested much deeper


@cache
def script(*parts: str) -> str:
    return "\n".join((resources.files(__package__) / "in_page" / f"{part}.js").read_text("utf-8") for part in parts)


@frozen
class PageFrame:
    id: str
    context: int  # that of proofkit's script; each document has a new one


@frozen
class Placement:
    """Where a frame lies in the page's viewport."""

    box: Box  # what it can paint on
    x: float
    y: float
    scale: float

    def place(self, inner: Box) -> Box:
        return inner.scaled(self.scale).moved(self.x, self.y).within(self.box)

    def inside(self, outer: Box) -> Box:
        return outer.moved(-self.x, -self.y).scaled(1 / self.scale)


class Tab:
    """Lives on the cell's loop."""

    def __init__(self, session: TargetSession, target: str) -> None:
        self.session = session
        self.target = target  # also the main frame's id
        self.listeners: list[Callable[[PageFrame, str, Any], object]] = []  # hear what the page's scripts tell
        self.last_text: dict[int, str] = {}  # by context, the text of a document that is being left
        self._frames: dict[int, PageFrame] = {}
        self._tasks: set[asyncio.Task[Any]] = set()
        self._report = asyncio.Event()
        self._commit = asyncio.Event()
        self._watchers = 0
        session.listeners.update(
            {
                "Runtime.executionContextCreated": self._context_created,
                "Runtime.executionContextDestroyed": lambda event: self._forget(event["executionContextId"]),
                "Runtime.executionContextsCleared": lambda _: self._forget(*self._frames),
                "Runtime.bindingCalled": self._told,
                "Page.frameNavigated": self._navigated,
            }
        )
        self._installed = self.start(self._install())

    @property
    def frames(self) -> list[PageFrame]:
        """The main frame first."""
        return sorted(self._frames.values(), key=lambda frame: frame.id != self.target)

    @property
    def main(self) -> PageFrame:
        if not self._frames or self.frames[0].id != self.target:
            raise DevToolsError("the page has no document yet")
        return self.frames[0]

    def start(self, work: Coroutine[Any, Any, object]) -> asyncio.Task[None]:
        """Do something that nobody need wait for, and that does not matter once the document has gone."""

        async def quietly() -> None:
            with suppress(DevToolsError):
                await work

        task = asyncio.create_task(quietly())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        task.add_done_callback(lambda _: work.close())
        return task

    async def answers(self, patience: float) -> bool:
        """Whether the page takes commands."""
        ping = self.start(self.session.send("Runtime.evaluate", expression="0"))
        try:
            await self.unless_leaving(asyncio.wait_for(asyncio.wait([self._installed, ping]), patience))
        except (DevToolsError, TimeoutError):
            return False
        return True

    async def unless_leaving(self, work: Awaitable[T]) -> T:
        """A page that keeps talking but does not answer is waiting for a navigation, perhaps for ever."""

        async def reports() -> None:
            for _ in range(_REPORTS):
                await self._report.wait()

        return await _unless(reports(), work, "the page is waiting for a navigation")

    async def unless_replaced(self, work: Awaitable[T]) -> T:
        """Chromium may never answer a command that a new document overtakes."""
        return await _unless(self._commit.wait(), work, "the page keeps navigating")

    async def stored(self) -> dict[str, str]:
        await self._installed
        return dict(await self.unless_leaving(self.call(self.main, "stored")))

    async def call(self, frame: PageFrame, function: str, *arguments: object) -> Any:
        expression = f"proofkit.{function}(...{json.dumps(arguments)})"
        options = {"contextId": frame.context, "returnByValue": True, "awaitPromise": True}
        return _value(await self.session.send("Runtime.evaluate", expression=expression, **options))

    async def call_all(self, function: str, *arguments: object) -> dict[PageFrame, Any]:
        """The answers of the frames that are still there."""
        frames = self.frames
        calls = [self.call(frame, function, *arguments) for frame in frames]
        answers = await asyncio.gather(*calls, return_exceptions=True)
        for frame, answer in zip(frames, answers, strict=True):
            if isinstance(answer, Exception) and frame.context in self._frames:
                raise answer
        return {frame: answer for frame, answer in zip(frames, answers, strict=True) if frame.context in self._frames}

    async def placement(self, frame: PageFrame) -> Placement | None:
        """None for a frame that is not rendered."""
        if frame.id == self.target:
            left, top = (await self.call(frame, "view"))["offset"]
            return Placement(EVERYWHERE, -left, -top, 1)
        try:
            owner = await self.session.send("DOM.getFrameOwner", frameId=frame.id)
            model = await self.session.send("DOM.getBoxModel", backendNodeId=owner["backendNodeId"])
            width = (await self.call(frame, "view"))["innerWidth"]
        except DevToolsError:
            return None
        xs, ys = model["model"]["content"][::2], model["model"]["content"][1::2]
        box = Box(min(xs), min(ys), max(xs), max(ys))
        return Placement(box, box.left, box.top, box.width / width) if width and not box.is_empty else None

    async def ask_about_owner(self, frame: PageFrame, function: str) -> tuple[PageFrame, Any]:
        """Call a function with the element that holds a frame. Returns the frame in which that is, and the answer."""
        trees, parent_id = [(await self.session.send("Page.getFrameTree"))["frameTree"]], None
        for tree in trees:
            trees += tree.get("childFrames", ())
            if tree["frame"]["id"] == frame.id:
                parent_id = tree["frame"].get("parentId")
        if not (parent := next((each for each in self.frames if each.id == parent_id), None)):
            raise DevToolsError("a frame has gone")
        owner = await self.session.send("DOM.getFrameOwner", frameId=frame.id)
        return parent, await self._call_with(owner, parent, function)

    async def find_closed_roots(self) -> None:
        """Hand each frame's script the shadow roots that no script can reach."""
        document = await self.session.send("Runtime.evaluate", expression="document", contextId=self.main.context)
        top = await self._describe(objectId=document["result"]["objectId"])
        stack = [(top, self.target)]
        while stack:
            node, frame_id = stack.pop()
            if node.get("childNodeCount") and "children" not in node:
                with suppress(DevToolsError):
                    node = await self._describe(backendNodeId=node["backendNodeId"])
            if node.get("shadowRootType") == "closed":
                await self._adopt(node, frame_id)
            roots = [root for root in node.get("shadowRoots", ()) if root["shadowRootType"] != "user-agent"]
            stack += [(child, frame_id) for child in (*node.get("children", ()), *roots)]
            if "contentDocument" in node:
                stack.append((node["contentDocument"], node["frameId"]))

    async def watch(self) -> None:
        """Have the page's scripts tell of text and clicks, those of documents still to come too, until `unwatch`."""
        self._watchers += 1
        if self._watchers == 1:
            self._watch_script = asyncio.create_task(self._watch_each_document())
        await self._watch_script
        await self.call_all("watch", True)

    async def unwatch(self) -> None:
        self._watchers -= 1
        if not self._watchers:
            added = await self._watch_script
            await self.session.send("Page.removeScriptToEvaluateOnNewDocument", identifier=added["identifier"])
        await self.call_all("watch" if self._watchers else "unwatch")

    async def _watch_each_document(self) -> Fields:
        await self._installed
        return await self._run_in_each_document("proofkit.watch()")

    async def _run_in_each_document(self, source: str) -> Fields:
        options = {"source": source, "worldName": _WORLD, "runImmediately": True}
        return await self.session.send("Page.addScriptToEvaluateOnNewDocument", **options)

    async def _install(self) -> None:
        await asyncio.gather(
            self.session.send("Page.enable"),
            self.session.send("Runtime.enable"),
            self.session.send("Runtime.addBinding", name="proofkitHears", executionContextName=_WORLD),
            self._run_in_each_document(f"if (!globalThis.proofkit?.adopt) (() => {{\n{script(*_PARTS.split())}\n}})()"),
        )

    async def _describe(self, **node: object) -> Fields:
        return dict((await self.session.send("DOM.describeNode", depth=_DEPTH, pierce=True, **node))["node"])

    async def _adopt(self, root: Fields, frame_id: str) -> None:
        for frame in [frame for frame in self.frames if frame.id == frame_id]:
            with suppress(DevToolsError):
                await self._call_with(root, frame, "adopt")

    async def _call_with(self, node: Fields, frame: PageFrame, function: str) -> Any:
        where = {"backendNodeId": node["backendNodeId"], "executionContextId": frame.context}
        handle = (await self.session.send("DOM.resolveNode", **where))["object"]["objectId"]
        call = {"functionDeclaration": f"function () {{ return proofkit.{function}(this) }}", "returnByValue": True}
        reply = await self.session.send("Runtime.callFunctionOn", objectId=handle, **call)
        await self.session.send("Runtime.releaseObject", objectId=handle)
        return _value(reply)

    def _context_created(self, event: Fields) -> None:
        context = event["context"]
        if context["name"] == _WORLD:
            self._frames[context["id"]] = PageFrame(context["auxData"]["frameId"], context["id"])

    def _forget(self, *contexts: int) -> None:
        for context in contexts:
            self._frames.pop(context, None)
            self.last_text.pop(context, None)

    def _navigated(self, event: Fields) -> None:
        if event["frame"]["id"] == self.target:
            self._commit.set()
            self._commit = asyncio.Event()

    async def _stay(self, frame: PageFrame) -> None:
        """This is delivered only if the navigation comes to nothing."""
        await self.call(frame, "stay")
        self.last_text.pop(frame.context, None)

    def _told(self, event: Fields) -> None:
        frame, message = self._frames.get(event["executionContextId"]), json.loads(event["payload"])
        if message["kind"] != "leaving":
            for listener in self.listeners:
                listener(frame or PageFrame(self.target, 0), message["kind"], message["value"])
        elif frame:
            self._still_navigating(frame, message["value"])

    def _still_navigating(self, frame: PageFrame, text: str | None) -> None:
        if text is not None:
            if frame.context not in self.last_text:
                self.start(self._stay(frame))
            self.last_text[frame.context] = text
        if frame.id == self.target:
            self._report.set()
            self._report = asyncio.Event()


def _value(reply: Fields) -> Any:
    if "exceptionDetails" in reply:
        raise DevToolsError(reply["result"].get("description", "a script failed"))
    return reply["result"].get("value")


async def _unless(rival: Awaitable[object], work: Awaitable[T], why: str) -> T:
    wanted, unwanted = asyncio.ensure_future(work), asyncio.ensure_future(rival)
    try:
        await asyncio.wait([wanted, unwanted], return_when=asyncio.FIRST_COMPLETED)
        if not wanted.done():
            raise DevToolsError(why)
        return wanted.result()
    finally:
        wanted.cancel()
        unwanted.cancel()
