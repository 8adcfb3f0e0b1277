"""Tools, sources, the catalog and the dispatcher. Nothing here imports a framework."""
