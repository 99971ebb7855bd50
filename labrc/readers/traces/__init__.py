"""Oscilloscope, DAQ and drive waveform files."""
