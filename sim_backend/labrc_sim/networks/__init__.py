"""Software reservoirs that serve as baselines for the rig."""
