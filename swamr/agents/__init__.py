"""Running one agent program: presets, output streams, ACP and failures."""
