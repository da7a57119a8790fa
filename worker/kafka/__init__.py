"""Routes on Kafka: `route.py` joins consuming to publishing, and both use `client`."""
