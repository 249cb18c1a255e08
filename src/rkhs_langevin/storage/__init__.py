"""Safe writes, netCDF files and checkpoint files."""
