"""Data sets of labelled sequences, from files and from memory."""
