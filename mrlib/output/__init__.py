"""The output: pairs become parts, and the parts are published whole or not at all."""
