"""The types that all other layers share: errors, options, settings, the Reservoir, the Drive and the Problem."""
