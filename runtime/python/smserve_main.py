"""The entry point of a Python worker. Its folder is on ``sys.path``, which is how models find ``pb_utils``."""

from smserve_worker.worker import main

if __name__ == "__main__":
    main()
