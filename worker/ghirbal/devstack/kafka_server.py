"""One Kafka node that is both broker and controller."""

from collections.abc import Mapping
from pathlib import Path

from ghirbal.devstack.install import kafka_jars, program, run
from ghirbal.devstack.server import HOST, Server, free_port

CLUSTER_ID = "Z2hpcmJhbC1jbHVzdGVyMQ"
SINGLE_NODE = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "auto.create.topics.enable": "false",
    "offsets.topic.num.partitions": 1,
    "offsets.topic.replication.factor": 1,
    "transaction.state.log.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "log.cleaner.enable": "false",
    # Short waits, so that groups, transactions and the broker itself recover in seconds.
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000,
    "broker.heartbeat.interval.ms": 500,
    "broker.session.timeout.ms": 3000,
}
LOGGING = {
    "log4j.rootLogger": "WARN, console",
    "log4j.appender.console": "org.apache.log4j.ConsoleAppender",
    "log4j.appender.console.layout": "org.apache.log4j.PatternLayout",
    "log4j.appender.console.layout.ConversionPattern": "%d %p %m%n",
}


class KafkaServer(Server):
    """`listeners` maps the names of further listeners to their protocols; their ports are in `ports`."""

    name = "Kafka"

    def __init__(
        self,
        folder: Path,
        properties: Mapping[str, object] | None = None,
        listeners: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(folder)
        protocols = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT", **(listeners or {})}
        self.ports = {name: free_port() for name in protocols} | {"PLAINTEXT": self.port}
        urls = {name: f"{name}://{HOST}:{port}" for name, port in self.ports.items()}
        self.properties = {
            **SINGLE_NODE,
            "log.dirs": self.folder / "data",
            "controller.quorum.voters": f"1@{HOST}:{self.ports['CONTROLLER']}",
            "listeners": ",".join(urls.values()),
            "advertised.listeners": ",".join(url for name, url in urls.items() if name != "CONTROLLER"),
            "listener.security.protocol.map": ",".join(map(":".join, protocols.items())),
            **(properties or {}),
        }

    def command(self) -> list[str | Path]:
        config = self._write("server.properties", self.properties)
        java: list[str | Path] = [
            program("java", "Kafka needs Java 17 or later: `apt install default-jre-headless` or "
                    "`brew install openjdk`."),
            *("-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"),
            f"-Dlog4j.configuration={self._write('log4j.properties', LOGGING).as_uri()}",
            *("-cp", kafka_jars() / "*"),
        ]  # fmt: skip
        if not (self.folder / "data/meta.properties").exists():
            run(*java, "kafka.tools.StorageTool", "format", "--cluster-id", CLUSTER_ID, "--config", config)
        return [*java, "kafka.Kafka", config]

    def _write(self, name: str, properties: Mapping[str, object]) -> Path:
        lines = "".join(f"{key}={value}\n" for key, value in properties.items())
        (self.folder / name).write_text(lines, encoding="utf-8")
        return self.folder / name
