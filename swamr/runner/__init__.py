"""The scheduler. Start reading at `loop.py`."""
