import socket

from proofkit._browser import launch
from proofkit._browser.find import find_browser


def test_debugging_port_that_is_written_down_late_or_in_two_steps_is_waited_for(tmp_path, monkeypatch):
    look, stages = launch._debugging_address, ["absent", "empty", "half", "whole"]
    kept = {}

    def slow_chromium(temporary):
        if not kept:
            assert launch.until(lambda: look(temporary), 60)
            [file] = temporary.glob("*/DevToolsActivePort")
            kept.update(file=file, text=file.read_text())
            file.unlink()
        if stages and (stage := stages.pop(0)) != "absent":
            kept["file"].write_text({"empty": "", "half": kept["text"].split()[0], "whole": kept["text"]}[stage])
        return look(temporary)

    monkeypatch.setattr(launch, "_debugging_address", slow_chromium)
    with socket.create_server(("127.0.0.1", 0)) as unanswered:
        proxy = f"127.0.0.1:{unanswered.getsockname()[1]}"
        with launch.launched(find_browser(None), tmp_path, headed=False, proxy=proxy) as chromium:
            assert chromium.debugging_url == "ws://127.0.0.1:{}{}".format(*kept["text"].split())
    assert stages == []
