"""The Reservoir backends: software models and benches."""
