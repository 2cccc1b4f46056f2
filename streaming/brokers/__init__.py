"""Kafka and Pub/Sub: clients, the message format, and reassembly of an uplink's clips."""
