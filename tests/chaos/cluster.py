"""The demo's servers, with Kafka as three nodes that each hold a copy of everything."""

from confluent_kafka.admin import AdminClient

from ghirbal.devstack import KafkaServer
from ghirbal.devstack.server import HOST
from ghirbal.devstack.stack import Stack
from tests.stream.peers import eventually

REPLICATED = {
    "default.replication.factor": 3,
    "min.insync.replicas": 2,
    "offsets.topic.replication.factor": 3,
    "transaction.state.log.replication.factor": 3,
    "transaction.state.log.min.isr": 2,
}


class Cluster:
    def __init__(self, folder):
        self.brokers = [KafkaServer(folder / f"kafka-{number}") for number in range(3)]
        voters = ",".join(
            f"{number}@{HOST}:{it.ports['CONTROLLER']}" for number, it in enumerate(self.brokers)
        )
        for number, broker in enumerate(self.brokers):
            broker.properties |= REPLICATED | {"node.id": number, "controller.quorum.voters": voters}
        self.address = ",".join(broker.address for broker in self.brokers)

    def launch(self):
        for broker in self.brokers:
            broker.launch()

    def start(self):
        """A node answers only once it has a quorum, so all are launched first."""
        for broker in self.brokers:
            if broker.process is None:
                broker.launch()
        for broker in self.brokers:
            broker.start()
            admin = AdminClient({"bootstrap.servers": broker.address, "log_level": 0})
            eventually(lambda admin=admin: len(admin.list_topics(timeout=60).brokers) == 3)

    def kill(self):
        for broker in self.brokers:
            broker.kill()


def three_broker_stack(folder):
    stack = Stack(folder)
    stack.kafka = Cluster(folder)
    stack.settings.kafka_brokers = stack.kafka.address
    return stack
