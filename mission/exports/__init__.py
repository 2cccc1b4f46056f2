"""Writers of a mission's exports. `EXPORT_FORMATS` lists them, and `registry.write_export` runs one."""
