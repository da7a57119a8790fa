"""Holds today's code to every release: later work may add, and never change.

records/NAME.surface.yaml   what a release promises: names, parameters, keys, flags, metrics
records/NAME.stored.yaml    what it made of project/, and what it left in Kafka and Redis
project/                    a configuration and intent files, as a user would have them

`python -m tests.release NAME` records a release. Never edit a record or an intent file: a test that
fails here names something that users or stored data rely on. Only internals.py follows the layout
of worker/.
"""
