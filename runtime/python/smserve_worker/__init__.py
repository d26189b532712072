"""A worker process, which runs one model for the front process: the Node server that handles HTTP and scheduling.

It needs Python 3.7 or later, NumPy, and the model's framework.
"""
