"""Find, read and normalise a document into operations."""
