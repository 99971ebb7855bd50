"""labrc's own files: runs, models, journals and settings."""
