"""Real Kafka, Redis and Triton as plain processes on loopback, for the demo, the tests and the benchmarks."""

from ghirbal.devstack.kafka_server import KafkaServer
from ghirbal.devstack.redis_server import RedisServer
from ghirbal.devstack.server import Server, free_port
from ghirbal.devstack.triton_server import TritonServer

__all__ = ["KafkaServer", "RedisServer", "Server", "TritonServer", "free_port"]
