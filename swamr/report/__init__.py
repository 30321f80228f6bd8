"""Read-only views of a state: summaries, diagrams, explanations, HTML and JUnit."""
