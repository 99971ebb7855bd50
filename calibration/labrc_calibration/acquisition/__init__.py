"""Waveform playback and aligned recording, with record checks and retries. It is independent of the node type."""
