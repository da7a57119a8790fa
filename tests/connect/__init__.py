"""PostgreSQL, Debezium on Kafka Connect and a schema registry, with the worker in their midst."""
