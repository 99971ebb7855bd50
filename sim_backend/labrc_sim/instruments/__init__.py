"""Emulators of the instruments' wire protocols. They share no code with the drivers, so each tests the other."""
