"""An operation and valid arguments give an immutable request."""
