"""The backends that compute their states without instruments."""
