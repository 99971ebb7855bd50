"""A script that starts a command outside its caller's console, process group and process tree, and exits.

Closing a console, or an editor's stop button, kills all of those together.
"""

import subprocess
import sys


def start_detached(command: list[str]) -> None:
    if sys.platform != "win32":
        subprocess.Popen(command, start_new_session=True)
        return
    console_flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    try:
        creation_flags = console_flags | subprocess.CREATE_BREAKAWAY_FROM_JOB
        subprocess.Popen(command, stdin=0, stdout=1, stderr=2, creationflags=creation_flags)
    except PermissionError:  # the caller is in a job that forbids breakaway
        subprocess.Popen(command, stdin=0, stdout=1, stderr=2, creationflags=console_flags)


if __name__ == "__main__":
    start_detached(sys.argv[1:])
