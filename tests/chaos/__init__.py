"""Real workers on Apache Kafka under a seeded schedule of faults, judged afterwards."""
