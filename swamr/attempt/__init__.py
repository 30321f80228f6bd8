"""One attempt, from a spec to a result: set-up, the agent, guards and checks. It never touches the state."""
