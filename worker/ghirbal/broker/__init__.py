"""Kafka, in our own records and errors. No other package imports kafka-python."""
