"""Hardware-in-the-loop testing with pytest."""
