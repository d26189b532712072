"""The entry point of a Python worker, or with arguments of a fork server.

Its folder is on ``sys.path``, which is how models find ``pb_utils``.
"""

import sys

from smserve_worker.worker import main

if __name__ == "__main__":
    if len(sys.argv) > 1:
        from smserve_worker.fork_server import serve_forks

        serve_forks(*sys.argv[1:])
    main()
