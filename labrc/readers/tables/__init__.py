"""Tables: file formats, layout detection, cell parsing and feature columns."""
