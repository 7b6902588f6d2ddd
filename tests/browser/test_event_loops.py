"""A scenario that has a page can use asyncio as any program can."""

import asyncio

import anyio
import pytest

from tests.browser.rig import rigged


async def answer():
    await asyncio.sleep(0.01)
    return 42


def with_a_runner(work):
    with asyncio.Runner() as runner:
        return runner.run(work())


@pytest.mark.parametrize("run", [lambda work: asyncio.run(work()), with_a_runner, anyio.run])
def test_a_loop_runs_between_calls_to_a_page_and_even_within_a_wait(rig, run):
    page = rig.page("<h1>Shop</h1>")
    page.route("**/mock", lambda route: route.fulfill(body=page.url))
    assert run(answer) == 42
    with page.expect_response("**/mock") as response:
        page.evaluate("void fetch('/mock')")
        assert run(answer) == 42
    assert response.value.text() == page.url


def test_a_coroutine_can_open_and_use_a_page(tmp_path):
    async def scenario():
        other = asyncio.create_task(answer())
        with rigged(tmp_path) as rig:
            page = rig.page("<a href=/next>Next</a>")
            await asyncio.sleep(0)
            with page.expect_request("**/next"):
                page.click("a")
            return rig.still(page).width, await other

    assert asyncio.run(scenario()) == (640, 42)


def test_playwrights_errors_still_name_its_method(rig):
    with pytest.raises(Exception, match=r"^Page\.click: Timeout"):
        rig.page("").click("#none", timeout=1)
