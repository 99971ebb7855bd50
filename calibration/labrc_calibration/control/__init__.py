"""Setting and holding an operating point on a calibrated rig."""
