"""Exclusive ownership of instruments, and output shutdown on normal and abnormal program termination."""
