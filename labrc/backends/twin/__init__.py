"""The digital twin: a simulation of a calibrated rig."""
