"""The virtual bench: emulated instruments that share one plant and listen on loopback ports."""
