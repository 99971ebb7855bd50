"""Time columns of tables: detection, date parsing and uniform sampling."""
