"""One module for each instrument family. The drivers are tested only against emulators, not on real hardware."""
