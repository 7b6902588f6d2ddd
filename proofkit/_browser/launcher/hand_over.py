"""Send proofkit the pipe that Playwright made for Chromium, and become a Chromium that talks to proofkit instead."""

import os
import socket
import sys

PIPE = (3, 4)  # Chromium reads its commands from the first, and answers on the second

if __name__ == "__main__":
    address, *command = sys.argv[1:]
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(address)
    socket.send_fds(connection, [b"\0"], PIPE)
    for descriptor in PIPE:
        os.dup2(connection.fileno(), descriptor)
    try:
        os.execv(command[0], command)
    except OSError as error:
        sys.exit(error.strerror)
