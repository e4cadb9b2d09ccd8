"""The Kafka loop: batches, commits, back-pressure and dead letters."""
