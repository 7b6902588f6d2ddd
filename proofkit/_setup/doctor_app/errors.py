"""Writes a file and connects to a port, a few times, and prints the name of each error."""

import errno
import socket
import sys
from pathlib import Path


def write() -> None:
    Path("note").write_text("a note")


def connect() -> None:
    socket.create_connection(("127.0.0.1", int(sys.argv[1]))).close()


if __name__ == "__main__":
    for work in (write, connect) * 4:
        try:
            work()
        except OSError as error:
            print(errno.errorcode[error.errno or 0])
