"""The model of the modulator node, a sin² fringe inside a delay loop, and its fits."""
