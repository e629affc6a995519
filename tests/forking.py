"""Runs `tefd` with these arguments in a new process, for each line on stdin.

The imports are done once, which saves most of the time that a start takes. Each process prints its
id, and once it is gone a blank line follows.
"""

import os
import sys

import tefd_tf.service.server  # noqa: F401
from tefd_tf.cli import app

if __name__ == "__main__":
    for _ in sys.stdin:
        if not (child := os.fork()):
            print(os.getpid(), flush=True)
            app(sys.argv[1:])
        os.waitpid(child, 0)
        print(flush=True)
