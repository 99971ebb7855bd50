"""The public functions. They parse keyword arguments, call the lower layers and draw the figures."""
