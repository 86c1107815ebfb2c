"""Run a command in a network namespace that has only loopback.

Usage, inside the namespace: python isolated.py COMMAND...
"""

import fcntl
import os
import socket
import struct
import subprocess
import sys

UNSHARE = ["unshare", "--user", "--map-root-user", "--net"]
ISOLATED = [*UNSHARE, sys.executable, __file__]
_SET_FLAGS, _UP = 0x8914, 1


def can_isolate():
    try:
        return subprocess.run([*ISOLATED, "true"], capture_output=True).returncode == 0
    except OSError:
        return False


if __name__ == "__main__":
    with socket.socket() as control:
        fcntl.ioctl(control, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    os.execvp(sys.argv[1], sys.argv[1:])
