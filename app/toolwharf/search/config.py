"""What the settings need to know about search."""

DEFAULT_EMBEDDING_MODEL = "Xenova/all-MiniLM-L6-v2"
