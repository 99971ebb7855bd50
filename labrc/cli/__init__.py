"""The command line. Its modules import the rest of labrc only inside commands, so that --help starts fast."""
