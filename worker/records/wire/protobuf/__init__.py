"""Protobuf, by its own library and compiler. Needs the `registry` extra."""
