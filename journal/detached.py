"""Starting a process of bet's that goes on in the background."""

from __future__ import annotations

import os
import sys
import threading


def start(function: str, *arguments: str) -> threading.Thread | None:
    """Call a function, given by its full name, in a process that may outlive this one and holds none of its files.

    Return a thread that ends with the process, or None if no process can be started.
    """
    import subprocess

    if getattr(sys, "frozen", False) or not os.path.basename(sys.executable or "").lower().startswith("py"):
        return None  # a program that embeds Python
    code = f"import sys, {function.rpartition('.')[0]}; {function}(*sys.argv[1:])"
    try:
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", code, *arguments],
            cwd=os.path.abspath(os.sep),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    except OSError:
        return None
    waiter = threading.Thread(target=process.wait, daemon=True)
    waiter.start()
    return waiter
