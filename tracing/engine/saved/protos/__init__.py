"""Generated from the .proto file beside them."""
