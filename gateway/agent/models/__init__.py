"""One small adapter per wire protocol, and the choice between them."""
