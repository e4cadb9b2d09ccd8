"""Each fault breaks something, yields while it is broken so that posts keep coming, and mends it."""

import signal
import time

import psutil
from confluent_kafka.admin import AdminClient, NewPartitions

from tests.stream.peers import configure, eventually, read, recreate


def kill_worker(run):
    run.pick_worker().process.kill()
    yield


def stop_worker(run):
    run.pick_worker().process.terminate()
    yield


def freeze_worker(run):
    process = run.pick_worker().process
    process.send_signal(signal.SIGSTOP)
    yield
    time.sleep(run.settings.kafka_session_seconds + 2)
    process.send_signal(signal.SIGCONT)


def restart_kafka(run):
    yield from _restart(run.stack.kafka)


def restart_triton(run):
    yield from _restart(run.stack.triton)


def restart_redis(run):
    yield from _restart(run.stack.redis)


def kill_triton_stub(run):
    for stub in psutil.Process(run.stack.triton.process.pid).children():
        stub.kill()
    yield
    # Triton may never start the stub again, so do what a probe that checks by inference would do.
    time.sleep(3)
    run.stack.triton.restart()


def add_partitions(run):
    admin = AdminClient({"bootstrap.servers": run.settings.kafka_brokers, "log_level": 0})
    for topic in (run.settings.posts_topic, run.settings.flags_topic):
        total = len(admin.list_topics(topic).topics[topic].partitions) + 1
        admin.create_partitions([NewPartitions(topic, total)])[topic].result()
    run.publisher.list_topics(run.settings.posts_topic)
    yield


def refuse_decisions(run):
    """A worker must stop without committing. This is the fault that a premature commit cannot survive."""
    processes = [worker.process for worker in run.workers if worker.process.poll() is None]
    configure(run.settings, run.settings.decisions_topic, "max.message.bytes", 100)
    yield
    eventually(lambda: any(process.poll() is not None for process in processes))
    configure(run.settings, run.settings.decisions_topic, "max.message.bytes", 1_048_588)


def recreate_posts(run):
    """Twice, behind the workers' backs. The second topic is longer than the first, so no offset is amiss."""
    for posts in (30, 150):
        run.settle()
        run.deleted_posts += read(run.settings, run.settings.posts_topic)
        for worker in run.workers:
            worker.process.send_signal(signal.SIGSTOP)
        recreate(run.settings, run.settings.posts_topic, 3)
        run.connect_publisher()
        run.publish(posts)
        assert run.publisher.flush(120) == 0
        for worker in run.workers:
            worker.process.send_signal(signal.SIGCONT)
    yield


def kill_group_coordinator(run):
    yield from _without_leader_of(run, "__consumer_offsets")


def kill_transaction_coordinator(run):
    transactional = run.settings.delivery == "exactly-once"
    yield from _without_leader_of(run, "__transaction_state" if transactional else run.settings.posts_topic)


def _without_leader_of(run, topic):
    """The broker stays dead until the workers have caught up without it."""
    admin = AdminClient({"bootstrap.servers": run.settings.kafka_brokers, "log_level": 0})

    def replicated():
        topics = admin.list_topics(timeout=60).topics
        partitions = [partition for each in topics.values() for partition in each.partitions.values()]
        return all(len(partition.isrs) == 3 for partition in partitions) and topics

    broker = run.stack.kafka.brokers[eventually(replicated)[topic].partitions[0].leader]
    broker.kill()
    began = time.monotonic()
    yield
    run.settle()
    print(f"        caught up {time.monotonic() - began:.0f} s after the broker was killed", flush=True)
    broker.start()


def _restart(server):
    server.kill()
    yield
    server.start()


FAULTS = [
    kill_worker,
    stop_worker,
    freeze_worker,
    restart_kafka,
    restart_triton,
    restart_redis,
    kill_triton_stub,
    add_partitions,
    refuse_decisions,
    recreate_posts,
]
# These start no Java or Triton, and so cost little.
CHEAP_FAULTS = [
    kill_worker,
    kill_worker,
    stop_worker,
    freeze_worker,
    restart_redis,
    add_partitions,
    recreate_posts,
]
CLUSTER_FAULTS = [kill_group_coordinator, kill_transaction_coordinator]
