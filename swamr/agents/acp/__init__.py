"""Running an agent over the Agent Client Protocol."""
