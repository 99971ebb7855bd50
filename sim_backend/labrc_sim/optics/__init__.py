"""The plant that the emulated instruments act on: its configuration, optical signal, clocks and faults."""
