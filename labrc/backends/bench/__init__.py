"""The backends with instruments, real or emulated."""
