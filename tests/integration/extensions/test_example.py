import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from worker import IntentDefinition, Runtime
from worker.cli.plugins import command as plugins
from worker.testing import ScriptedProvider, tool_call

EXAMPLE = Path(__file__).parents[3] / "examples/freshdesk"


async def test_the_example_installs_and_reads_a_ticket(tmp_path, monkeypatch, capsys):
    install = [sys.executable, "-m", "pip", "install", "-q", "--target", tmp_path / "site", EXAMPLE]
    subprocess.run(install, check=True)
    monkeypatch.syspath_prepend(tmp_path / "site")
    monkeypatch.setenv("DESK_KEY", "key")
    seen = []

    class Desk(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append((self.path, self.headers["Authorization"]))
            self.send_response(200 if self.path.endswith("/7") else 404)
            self.end_headers()
            self.wfile.write(b'{"subject": "Printer", "status": 2, "priority": 4}')

    with HTTPServer(("127.0.0.1", 0), Desk) as server:
        plugin = {
            "use": "freshdesk",
            "settings": {"url": f"http://127.0.0.1:{server.server_port}"},
            "secrets": {"api_key": {"env": "DESK_KEY"}},
        }
        model = ScriptedProvider(
            [*(tool_call("freshdesk.GetTicket", id=n) for n in (7, 7, 8)), "ok"]
        )
        intent = IntentDefinition(name="Ask", instruction="Answer.", tools=["freshdesk.GetTicket"])
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            async with Runtime({"plugins": [plugin]}, providers={"default": model}) as runtime:
                result = await runtime.run(intent, "Ticket 7?")
        finally:
            server.shutdown()
    summaries = [use.summary for use in result.attempts[0].tools]
    assert summaries == ["Ticket 7 is open.", "Ticket 7 is open.", "No ticket has the number 8."]
    assert seen == [
        ("/api/v2/tickets/7", "Basic a2V5Olg="),
        ("/api/v2/tickets/8", "Basic a2V5Olg="),
    ]

    config = {"plugins": [plugin], "providers": {"default": {"kind": "openai", "model": "m"}}}
    (tmp_path / "worker.yaml").write_text(json.dumps(config))
    plugins("freshdesk", tmp_path / "worker.yaml")
    shown = capsys.readouterr().out
    assert shown.startswith("freshdesk 0.1.0  support, tickets, read-only\n")
    assert "a repeated call is harmless" in shown
