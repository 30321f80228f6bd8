"""Pull requests and issues on GitHub, Gitea and Forgejo.

`interface.py` is all that the rest asks of a forge, and `remote.py` all that it asks of git's remote. `hook.py` joins a
run, and calls `per_plan.py` or `per_task.py` in a thread.
"""
