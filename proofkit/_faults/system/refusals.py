"""What to tell a user whose system does not let proofkit see system calls. This file loads on any system."""

import errno
import os

UNREADABLE = (
    "This system does not let proofkit read its own child processes' memory, so it cannot fail their files and "
    "connections. Set kernel.yama.ptrace_scope to 1, or use a virtual machine or a CI runner."
)


def refusal(number: int) -> str:
    """Why the kernel gave no listener, and what to do."""
    causes = {
        errno.EBUSY: "Another program already intercepts this one's system calls, as WSL does with mirrored "
        "networking, or a sweep that this one runs inside. Run it outside that, or set networkingMode=nat in WSL.",
        errno.EINVAL: "It needs Linux 5.19 or later. Use a newer kernel, or a virtual machine or CI runner with one.",
        errno.ENOSYS: "It needs Linux on x86-64 or arm64, without emulation. Use a virtual machine or a CI runner.",
    }
    cause = causes.get(number, f"{os.strerror(number)}. Allow the seccomp system call in this sandbox's profile.")
    return f"The kernel does not let proofkit fail files, connections and child processes here. {cause}"
