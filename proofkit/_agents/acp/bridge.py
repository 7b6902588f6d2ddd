"""The program behind `agent.path`: it joins its standard streams to the cell, where the protocol is spoken.

It runs as `python -I -S bridge.py ADDRESS_FILE`, so nothing in the app's environment can slow it down or write to its
output. From the cell, a line that starts with "!" is an order, and any other is for the app.
"""

import contextlib
import os
import socket
import sys
import threading

_GRACE_SECONDS = 2


def main(address_file: str) -> int:
    try:
        with open(address_file) as file:
            port, ticket = file.read().split()
        cell = _connect(int(port), ticket)
    except OSError:
        print("proofkit: this replay agent's cell has ended.", file=sys.stderr)
        return 1
    threading.Thread(target=_pump, args=(0, cell), daemon=True).start()
    with contextlib.suppress(OSError):
        os.set_blocking(1, True)
        for line in cell.makefile("rb"):
            if line == b"!crash\n":
                return 1
            if line.startswith(b"!"):
                threading.Thread(target=_host, args=(int(port), line[1:]), daemon=True).start()
            else:
                sys.stdout.buffer.write(line)
                sys.stdout.buffer.flush()
    return 0


def _connect(port: int, greeting: str) -> socket.socket:
    cell = socket.socket()
    cell.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    cell.connect((b"127.0.0.1", port))
    cell.sendall(greeting.encode(errors="replace") + b"\n")
    return cell


def _pump(source: int, cell: socket.socket) -> None:
    with contextlib.suppress(OSError):
        os.set_blocking(source, True)
        while chunk := os.read(source, 2**16):
            cell.sendall(chunk)
    with contextlib.suppress(OSError):
        cell.shutdown(socket.SHUT_WR)


def _host(port: int, line: bytes) -> None:
    """Run a stdio MCP server as a real agent would: as its own child, in the app's environment and process tree."""
    import json
    import subprocess

    order = json.loads(line)
    try:
        server = subprocess.Popen(
            order["command"],
            env=os.environ | order["env"],
            cwd=order["cwd"] if os.path.isdir(order["cwd"]) else None,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
    except (OSError, ValueError) as error:
        _connect(port, f"{order['ticket']} {error}").close()
        return
    assert server.stdin
    assert server.stdout
    with contextlib.suppress(OSError), server.stdin, _connect(port, order["ticket"]) as cell:
        threading.Thread(target=_pump, args=(server.stdout.fileno(), cell), daemon=True).start()
        while chunk := cell.recv(2**16):
            server.stdin.write(chunk)
            server.stdin.flush()
    try:
        server.wait(_GRACE_SECONDS)
    except subprocess.TimeoutExpired:
        server.kill()
        server.wait()


if __name__ == "__main__":
    os._exit(main(sys.argv[1]))  # a thread may still be blocked on standard input
