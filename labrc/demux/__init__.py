"""Demultiplexing of sampled signals into the states of virtual nodes."""
