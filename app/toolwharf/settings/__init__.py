"""One typed model of the config file, the environment and the flags."""
