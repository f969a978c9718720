"""Runs a container's body.

A container gives a `PassRunner` its items and options, and one of two recorders:

- `BufferedRecorder` commits nothing. The writes of all passes become those of the container's step.
- `DurableRecorder` gives each pass a journal, so that its steps commit one by one and can call or wait.
"""
