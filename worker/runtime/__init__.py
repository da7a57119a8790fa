"""A request in, a result out. Nothing here knows of Kafka or Prometheus."""
