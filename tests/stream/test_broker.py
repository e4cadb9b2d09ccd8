"""What we read and write is what another client writes and reads, however it is packed."""

import os
from contextlib import closing

from hypothesis import given
from hypothesis import strategies as st
from kafka.errors import NodeNotReadyError
from kafka.record import MemoryRecords
from kafka.record.default_records import DefaultRecordBatchBuilder

from ghirbal import Settings
from ghirbal.broker.admin import Admin
from ghirbal.broker.reader import Reader
from ghirbal.broker.records import Partition, Record
from ghirbal.broker.unpack import PackedBatch, unpack
from ghirbal.broker.writer import Writer
from ghirbal.devstack import KafkaServer
from ghirbal.stream.topics import create_topics
from tests.stream.peers import configure, eventually, read, send

CODECS = ("none", "gzip", "snappy", "lz4", "zstd")
BYTES = st.none() | st.binary(max_size=300)


def test_every_codec_reads_as_it_does_in_librdkafka_from_any_offset(stream_settings):
    topic = stream_settings.posts_topic
    for codec in CODECS:
        values = [None, b"", *(f"{codec} {number} ".encode() * number for number in range(50))]
        fields = {"key": codec, "headers": [("a", b"1"), ("b", None)], "partition": 0}
        send(stream_settings, values, options={"compression.type": codec, "linger.ms": 1000}, **fields)
        if codec == "snappy":
            configure(stream_settings, topic, "message.timestamp.type", "LogAppendTime")
    expected = [
        Record(topic, it.key(), it.value(), [("a", b"1"), ("b", b"")], 0, it.offset(), it.timestamp()[1])
        for it in read(stream_settings, topic)
    ]
    with closing(Reader(stream_settings)) as reader:
        partition = reader.partitions(topic)[0]
        assert list(reader.read_all([partition])) == expected
        middle = reader.read_between({partition: 60}, {partition: 170})
        assert [record for batch in middle for record in batch] == expected[60:170]


def test_records_are_stored_with_the_compression_that_is_set(stream_settings, kafka):
    topic = stream_settings.posts_topic
    for codec in CODECS:
        with closing(Writer(stream_settings.model_copy(update={"kafka_compression": codec}))) as writer:
            writer.write([Record(topic, b"key", codec.encode() * 1000)])
    assert [it.value() for it in read(stream_settings, topic)] == [it.encode() * 1000 for it in CODECS]
    stored = b"".join(log.read_bytes() for log in kafka.folder.glob(f"data/{topic}-*/*.log"))
    assert [batch.compression_type for batch in MemoryRecords(stored)] == [0, 1, 2, 3, 4]


def test_a_question_waits_for_a_client_that_has_yet_to_reconnect(stream_settings, monkeypatch):
    with closing(Admin(stream_settings)) as admin:
        describe, refusals = admin._client.describe_topics, [NodeNotReadyError()]

        def not_ready_at_first(topics):
            if refusals:
                raise refusals.pop()
            return describe(topics)

        monkeypatch.setattr(admin._client, "describe_topics", not_ready_at_first)
        assert list(admin.topic_ids([stream_settings.posts_topic])) == [stream_settings.posts_topic]


def test_when_a_log_is_cut_short_the_records_that_take_its_offsets_are_read(tmp_path):
    with KafkaServer(tmp_path) as kafka:
        create_topics(
            settings := Settings(kafka_brokers=kafka.address, kafka_metadata_seconds=1), partitions=1
        )
        send(settings, [b"kept"] * 3)
        [log] = kafka.folder.glob("data/posts-0/*.log")
        kept_bytes = log.stat().st_size
        for _ in range(4):
            send(settings, [b"lost"])
        with closing(Reader(settings)) as polling, closing(Reader(settings)) as asking:
            values, moves = {polling: [], asking: []}, []

            def has_read(reader, value):
                values[reader] += [each.value for each in reader.poll()]
                return value in values[reader]

            for reader in values:
                reader.on_out_of_range = lambda *move: moves.append(move)
                reader.assign(dict.fromkeys(partitions := reader.partitions("posts"), 0))
            eventually(lambda: has_read(polling, b"lost") and len(values[polling]) == 7)
            eventually(lambda: has_read(asking, b"lost") and len(values[asking]) == 7)

            # As a replica that lagged would have it, on becoming the leader.
            # Only a clean stop gives up the leadership, and so begins a new epoch.
            kafka.stop()
            os.truncate(log, kept_bytes)
            for index in log.parent.glob("*index"):
                index.unlink()
            kafka.start()
            send(settings, [b"new"] * 5 + [b"last"])
            eventually(lambda: has_read(polling, b"last"))
            eventually(lambda: asking.positions(partitions) == {partitions[0]: 3})
            eventually(lambda: has_read(asking, b"last"))
    assert values[polling][7:] == values[asking][7:] == [b"new"] * 5 + [b"last"]
    assert moves == [(partitions[0], 7, 3)] * 2


@given(
    st.lists(
        st.tuples(BYTES, BYTES, st.lists(st.tuples(st.text(), st.binary())), st.integers(0, 2**50)),
        min_size=1,
    ),
    st.integers(0, 4),
    st.integers(0, 5),
)
def test_a_batch_unpacks_to_what_was_packed(contents, codec, start):
    builder = DefaultRecordBatchBuilder(2, codec, False, -1, -1, -1, 2**20)
    records = [
        Record("posts", key, value, headers, 3, offset, time)
        for offset, (key, value, headers, time) in enumerate(contents)
    ]
    for each in records:
        builder.append(each.offset, each.timestamp, each.key, each.value, each.headers)
    assert list(unpack(PackedBatch(builder.build()), Partition("posts", 3), start)) == records[start:]


def test_topics_are_created_though_the_controller_joined_after_we_connected(stream_settings):
    topic = f"{stream_settings.posts_topic}-later"
    with closing(Admin(stream_settings)) as admin:
        admin._client._controller_id = 99
        assert admin.create_missing({topic: 1}, 1, None) == [topic]
        assert topic in admin.permissions([topic])
