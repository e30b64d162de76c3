"""The files that pydn reads and writes."""
