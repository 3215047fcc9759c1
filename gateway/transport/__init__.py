"""HTTP to backends: one request, sent once, and its answer read within limits."""
