"""A server that listens, then starts up, and says at each stage whether the file that it is given exists.

As the simplest servers do, it takes its first read for the whole request, unless it is "deferring".
"""

import hashlib
import os
import socket
import sys
import threading
import time

deferring = "deferring" in sys.argv


def stage(name):
    print(name, "paused" if os.path.exists(sys.argv[1]) else "counted")


def compute():
    """A start-up that goes on, beside the thread that accepts. Hashing lets that thread run meanwhile."""
    until = time.monotonic() + 0.1
    while time.monotonic() < until:
        hashlib.sha256(bytes(2**16))
    stage("start-up")


with socket.socket() as listener:
    if deferring:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_DEFER_ACCEPT, 600)
    listener.bind(("127.0.0.1", int(os.environ["PORT"])))
    listener.listen()
    if "computing" in sys.argv:
        threading.Thread(target=compute).start()
    else:
        time.sleep(0.3)  # time for the probe to connect
        stage("start-up")
    while True:
        with listener.accept()[0] as connection:
            request = connection.recv(4096)
            while deferring and not request.endswith(b"\r\n\r\n"):
                request += connection.recv(4096)
            stage("request")
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
            time.sleep(0.05)
            stage("afterwards")
