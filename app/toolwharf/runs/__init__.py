"""A run is a turn or a direct call. This package opens, records and reports them."""
