"""The drop folder: a source of tasks for the runner, and folders that show the status of each of those tasks.

state.json is the record. An item only ever moves by one rename, in this order:

1. From `inbox/NAME` to `.taking/ID/NAME`. The path alone now says all that the task's record needs.
2. The task is saved in state.json, or retried if NAME is ID. A run that finds the item there first repeats this.
3. To the folder that the task's status calls for, and again after each change. A run first repeats this for all.
"""
