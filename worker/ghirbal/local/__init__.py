"""Real Kafka, Redis and Triton as plain processes on loopback, for the demo, the tests and the benchmarks."""

from ghirbal.local.kafka_server import KafkaServer
from ghirbal.local.redis_server import RedisServer
from ghirbal.local.server import Server, free_port
from ghirbal.local.triton_server import TritonServer

__all__ = ["KafkaServer", "RedisServer", "Server", "TritonServer", "free_port"]
