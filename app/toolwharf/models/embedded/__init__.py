"""A model that needs no account: llama.cpp in a child process.

`model` and `process` run in the service. `child`, `hub` and `convert` run only in the child.
"""
