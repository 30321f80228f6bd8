"""Choosing an executor for a task: scores, circuit breakers, and the history that they learn from."""
