"""Avro, by fastavro. Needs the `registry` extra."""
