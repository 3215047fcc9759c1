"""The bundled shop: a small backend to try the gateway on."""
