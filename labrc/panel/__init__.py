"""The live bench panel. Its window and its instruments are in separate processes."""
