"""The queue's rules, on a real Redis."""

import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
import redis
from hypothesis import given
from hypothesis import strategies as st

from ghirbal import Settings
from ghirbal.console.events import TimedEvent
from ghirbal.console.overview import Agreement, Overview
from ghirbal.console.pages import Filters
from ghirbal.console.queue import Progress, Queue
from ghirbal.console.records import Item, Review, Verdict, labels_for
from ghirbal.schema import DecisionSummary, Event, timestamp
from tests.console import samples
from tests.console.samples import eventually, waiting

DAY = 86_400


def new_queue(server, **settings):
    return Queue(server.url, Settings(flags_topic=uuid.uuid4().hex, **settings))


@pytest.fixture
def queue(redis_server):
    return new_queue(redis_server)


def flag(*args, **options):
    return Item.model_validate(samples.flag(*args, **options))


def review(summary, label, age=0):
    at = datetime.now(UTC) - timedelta(seconds=age)
    labels = labels_for(label) if label else None
    return Review.of(
        summary, Verdict(moderator="a", reviewed_at=at, seen_decision_id=summary.decision_id, labels=labels)
    )


def draw(queue, viewer=None, **filters):
    return queue.next(viewer or uuid.uuid4().hex, Filters(**filters).select(queue.backlog()))


def drain(queue, **filters):
    return [(card.item.text, card.copies) for card in iter(lambda: draw(queue, **filters), None)]


def test_hate_comes_first_then_the_score_then_the_oldest(queue):
    queue.add(
        [
            flag("newer", score=0.6),
            flag("older", score=0.6, age=60, language="fr"),
            flag("ruder", score=0.99, action="remove"),
            flag("hate", score=0.3, category="race"),
        ]
    )
    assert [text for text, _ in drain(queue)] == ["hate", "ruder", "older", "newer"]


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({"language": "aeb"}, ["one"]),
        ({"harm": "category:gender"}, ["two"]),
        ({"harm": "hate"}, ["two"]),
        ({"action": "remove"}, ["two", "three"]),
        ({"language": "aeb", "action": "remove"}, []),
        ({"kind": "audit"}, ["four"]),
    ],
)
def test_filters_leave_out_other_cards(queue, filters, expected):
    queue.add([flag("one", language="aeb"), flag("two", category="gender", action="remove")])
    queue.add([flag("three", action="remove"), flag("four", action="allow", language="aeb")])
    assert [text for text, _ in drain(queue, **filters)] == expected


def test_moderators_racing_for_cards_never_share_one(queue):
    queue.add([flag(f"post {number}") for number in range(60)])
    with ThreadPoolExecutor(8) as pool:
        cards = list(pool.map(lambda _: draw(queue), range(70)))
    assert sorted(card.item.text for card in cards if card) == sorted(f"post {n}" for n in range(60))


def test_a_seat_keeps_its_card_when_a_more_urgent_one_arrives(queue):
    queue.add([first := flag("first")])
    draw(queue, "viewer")
    queue.add([flag("urgent", category="race")])
    assert draw(queue, "viewer").item == first


def test_an_abandoned_claim_expires_and_its_holder_loses_the_card(redis_server):
    queue = new_queue(redis_server, queue_claim_seconds=1)
    queue.add([only := flag("only")])
    draw(queue, "away")
    assert eventually(lambda: queue.take("here", only.decision_id, at_least_seconds=600)).waiting
    assert queue.take("away", only.decision_id) is None


def test_a_skipped_card_goes_to_others_but_not_back(queue):
    queue.add([only := flag("only")])
    draw(queue, "viewer")
    queue.skip("viewer", only.decision_id)
    assert draw(queue, "viewer") is None
    assert draw(queue, "other").item == only


def test_a_repeated_flag_counts_once_and_copies_share_a_card(queue):
    first = flag("@one you idiot", age=5)
    queue.add([first, first, flag("@two YOU idiot"), flag("you fool", score=0.5)])
    assert drain(queue) == [("@one you idiot", 2), ("you fool", 1)]
    assert Overview.of(queue).hours[-1].review + Overview.of(queue).hours[-2].review == 3


def test_shortened_texts_that_start_alike_do_not_share_a_verdict(queue):
    queue.add([flag("same start", truncated=True), flag("same start", truncated=True)])
    assert drain(queue) == [("same start", 1)] * 2


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("later", [{"offset": 10, "age": 99}, {"offset": 1, "partition": 1}])
def test_an_edit_replaces_the_earlier_card_whichever_arrives_first(queue, order, later):
    queue.add([flag("before", "42", offset=9, age=50), flag("after", "42", **later)][::order])
    assert drain(queue) == [("after", 1)]


def in_topic(topic_id, record):
    return record.model_copy(update={"source": replace(record.source, topic_id=topic_id)})


@pytest.mark.parametrize("order", [1, -1])
def test_an_edit_in_a_recreated_topic_is_later_whatever_its_offset(queue, order):
    before, after = flag("before", "42", offset=900, age=50), flag("after", "42", offset=1)
    queue.add([in_topic("old", before), in_topic("new", after)][::order])
    assert drain(queue) == [("after", 1)]


@pytest.mark.parametrize("order", [1, -1])
def test_posts_without_ids_at_one_offset_of_a_recreated_topic_are_not_edits(queue, order):
    old, new = flag("old", "posts:0:5", offset=5, age=50), flag("new", "posts:0:5", offset=5, age=9)
    judged_again = flag("new", "posts:0:5", offset=5, source=new.source)
    queue.add([in_topic("old", old), in_topic("new", new), in_topic("new", judged_again)][::order])
    assert drain(queue) == [("old", 1), ("new", 1)]


def test_editing_one_copy_leaves_the_others_their_card(queue):
    queue.add([flag("raid", "1", age=9), flag("raid", "2"), flag("edited", "2", offset=1, score=0.5)])
    assert drain(queue) == [("raid", 1), ("edited", 1)]


def test_a_late_copy_is_owed_the_verdict_but_a_day_later_it_is_asked_again(queue):
    first, late = flag("raid", age=2 * DAY), flag("raid", age=1.5 * DAY, action="remove")
    queue.add([first, review(first, "harmless", age=2 * DAY), late])
    [pending] = queue.pending()
    assert (pending.decision_id, pending.verdict, pending.restore) == (late.decision_id, "overturn", True)
    queue.add([pending])
    assert (queue.pending(), drain(queue)) == ([], [])
    queue.add([flag("raid")])
    assert (queue.pending(), drain(queue)) == ([], [("raid", 1)])


def test_a_verdict_that_crossed_an_undo_is_withdrawn_too(queue):
    first, late = flag("raid", age=9), flag("raid")
    queue.add([first, review(first, "offensive", age=5), late])
    in_flight = queue.pending()
    queue.add([review(first, None)])
    queue.add(in_flight)
    assert [(each.decision_id, each.verdict) for each in queue.pending()] == [(late.decision_id, "withdrawn")]


def test_expired_text_leaves_redis_and_the_overview_warns_before_and_after(redis_server):
    queue = new_queue(redis_server, queue_keep_days=1)
    queue.add([flag("fresh"), flag("soon", age=0.9 * DAY), flag("too old", age=1.1 * DAY)])
    assert (Overview.of(queue).expiring, waiting(queue)) == (1, 2)
    assert Overview.of(queue).oldest_seconds >= 0.9 * DAY

    queue.add([last := flag("last moments", age=DAY - 3)])
    client = redis.Redis.from_url(redis_server.url)
    eventually(lambda: not client.keys(f"*{last.decision_id}*"))
    time.sleep(0.05)
    assert queue.feed("", "lease", [], {})
    assert Overview.of(queue).expired == 1
    assert drain(queue) == [("soon", 1), ("fresh", 1)]


def test_overturn_rate_counts_only_each_cards_standing_verdict(queue):
    cards = [flag("a", language="aeb"), flag("b", language="aeb"), flag("c"), flag("d", action="allow")]
    queue.add([*cards, flag("a", language="aeb")])
    labels = ["harmless", "race", "harmless", "offensive"]
    queue.add([review(card, label, age=1) for card, label in zip(cards, labels, strict=True)])
    queue.add([*queue.pending(), review(cards[2], None)])
    assert Overview.of(queue).agreement == {
        "flags": [Agreement("aeb", 2, 1)],
        "audit": [Agreement("en", 1, 1)],
        "report": [],
        "appeal": [],
    }


def test_a_feed_whose_lease_redis_forgot_adds_nothing(queue):
    assert queue.feed("", "first", [], {"flags:0": 2**60 + 1})
    assert not queue.feed("", "rival", [flag("rival")], {"flags:0": 5})
    queue.resign("first")
    assert not queue.feed("first", "second", [flag("stale")], {"flags:0": 9})
    assert (queue.offsets(), drain(queue)) == ({"flags:0": 2**60 + 1}, [])


@pytest.mark.parametrize(
    ("judged", "other"),
    [
        (
            "read this https://news.example/man-called-stupid-idiot-wins-case",
            "read this https://blog.example/muslims-are-vermin-kill-them-all",
        ),
        ("hello you @kind_friend", "hello you @stupid_idiot"),
    ],
)
def test_posts_that_differ_in_anything_scored_do_not_share_a_verdict(queue, judged, other):
    queue.add([first := flag(judged), review(first, "harmless"), flag(other)])
    assert (queue.pending(), drain(queue)) == ([], [(other, 1)])


def test_a_reopened_card_and_its_undo_leave_the_earlier_verdicts_alone(queue):
    old, new = flag("raid", age=3 * DAY), flag("raid")
    queue.add([old, review(old, "harmless", age=3 * DAY), new, review(new, "race", age=1)])
    assert (queue.pending(), Overview.of(queue).agreement["flags"]) == ([], [Agreement("en", 2, 1)])
    queue.add([review(new, None)])
    assert (queue.pending(), Overview.of(queue).agreement["flags"]) == ([], [Agreement("en", 1, 1)])
    assert drain(queue) == [("raid", 1)]


def test_a_wrong_clock_on_the_worker_neither_repeats_a_card_nor_hides_one(queue):
    ahead, copy = flag("ahead", age=-2 * DAY), flag("ahead", age=-2 * DAY)
    behind = flag("behind", decided_at=timestamp(time.time() - 8 * DAY))
    queue.add([ahead, copy, behind])
    queue.add([review(ahead, "race")])
    assert [each.decision_id for each in queue.pending()] == [copy.decision_id]
    assert drain(queue) == [("behind", 1)]


def test_a_verdict_counts_in_the_overview_after_its_flag_has_gone(redis_server):
    queue = new_queue(redis_server, queue_keep_days=1)
    queue.add([review(flag("gone", age=3 * DAY), "harmless", age=2 * DAY)])
    assert Overview.of(queue).agreement["flags"] == [Agreement("en", 1, 1)]


def event(source=None, age=0, **fields):
    return TimedEvent(Event(source=source, **fields), "id", time.time() - age)


@pytest.mark.parametrize("order", [1, -1])
def test_deletion_and_erasure_hold_in_either_order_and_spare_later_posts(queue, order):
    row = flag("row", "2", offset=5)
    deletions = [event(type="delete", post_id="1"), event(row.source, type="delete", post_id="2")]
    posts = [flag("deleted", "1"), flag("row", "2", offset=4), flag("erased", author_id="x", age=60)]
    spared = [flag("inserted again", "2", offset=6), flag("written since", author_id="x")]
    for records in [[*deletions, event(type="erase_author", author_id="x", age=30)], posts + spared][::order]:
        queue.add(records)
    assert sorted(drain(queue)) == [("inserted again", 1), ("written since", 1)]
    assert [queue.item(each.decision_id) for each in posts] == [None] * 3


@pytest.mark.parametrize("order", [1, -1])
def test_a_report_long_after_a_deletion_is_of_a_new_post_though_its_decision_has_expired(queue, order):
    reports = [
        flag(text, "1", age=age, event="report", event_id=text, source=None)
        for text, age in [("before", 2 * DAY + 60), ("late", 2 * DAY - 60), ("new", DAY)]
    ]
    for records in [[event(type="delete", post_id="1", age=2 * DAY)], reports][::order]:
        queue.add(records)
    assert drain(queue) == [("new", 1)]


def test_erasing_the_author_of_a_much_reported_post_reads_each_report_a_few_times(queue, redis_server):
    def reads():
        return redis.Redis.from_url(redis_server.url).info("commandstats")["cmdstat_hgetall"]["calls"]

    reported = flag("reported", "1", author_id="x", age=60)
    reports = [reported.model_copy(update={"event": "report", "event_id": str(n)}) for n in range(100)]
    queue.add(reports)
    before = reads()
    queue.add([event(type="erase_author", author_id="x")])
    assert reads() - before < 10 * len(reports)
    assert not any(queue.item(each.item_id) for each in reports)


def test_a_flag_that_expires_on_its_way_to_redis_is_not_kept_for_ever(queue, monkeypatch):
    monkeypatch.setattr("ghirbal.console.entries.time", SimpleNamespace(time=lambda: time.time() - 600))
    queue.add([last := flag("last moments", age=7 * DAY + 1)])
    eventually(lambda: not queue.item(last.decision_id), seconds=5)


def test_a_rebuild_gives_an_old_verdict_to_copies_only_once_it_has_read_their_edits(queue):
    seen, copy, mended = flag("raid", age=90), flag("raid", age=80), flag("raid", "1", age=80)
    edit = DecisionSummary.model_validate(vars(flag("kind", "1", offset=1, action="allow", age=70)))
    live, live_copy = flag("new raid", age=9), flag("new raid")
    queue.feed("", "a", [review(seen, "race", age=60), seen, copy, mended], {}, Progress(False, 1))
    queue.add([live, live_copy, review(live, "race")])
    queue.add(due := queue.pending())
    assert [each.decision_id for each in due] == [live_copy.decision_id]
    assert (queue.pending(), queue.has_work()) == ([], False)
    queue.feed("a", "b", [edit], {}, Progress(True, 0))
    assert [each.decision_id for each in queue.pending()] == [copy.decision_id]


def test_a_flag_without_a_category_label_gets_its_card(queue):
    queue.add([flag("bare", labels={"offensive": True})])
    assert drain(queue) == [("bare", 1)]


STEPS = st.tuples(
    st.sampled_from("xyz"), st.sampled_from("123"), st.sampled_from([0, "harmless", "race", None, "allowed"])
)


@given(st.lists(STEPS, max_size=8), st.randoms())
def test_any_order_and_repetition_of_records_rebuilds_the_same_queue(redis_server, steps, random):
    records, decisions, latest, standing = [], [], {}, {}
    for offset, (text, post_id, label) in enumerate(steps):
        item = flag(
            text, post_id, offset=offset, age=100 - offset, action="allow" if label == "allowed" else "review"
        )
        decisions.append(DecisionSummary.model_validate(vars(item)))
        latest[post_id] = None if label in ("allowed", "harmless", "race") else text
        if label != "allowed":
            records.append(item)
        if label not in (0, "allowed"):
            records.append(review(item, label, age=100 - offset))
            standing[text] = label
    records = random.sample(records * 2, 2 * len(records))
    # A post's decisions keep their order, since they share a partition.
    places = sorted(random.randint(0, len(records)) for _ in decisions)
    for place, decision in reversed(list(zip(places, decisions, strict=True))):
        records.insert(place, decision)
    queue = new_queue(redis_server)
    for record in records:
        queue.add([record])
    texts = list(filter(None, latest.values()))
    assert sorted(drain(queue)) == sorted({(it, texts.count(it)) for it in texts if not standing.get(it)})
    queue.add(due := queue.pending())
    assert (len(due), queue.pending()) == (sum(bool(standing.get(it)) for it in texts), [])


def test_a_slow_feed_keeps_its_lease_until_another_takes_it(queue, monkeypatch):
    monkeypatch.setattr("ghirbal.console.queue.LEASE_SECONDS", 1)
    assert queue.feed("", "first", [], {})
    time.sleep(1.1)
    assert queue.feed("first", "second", [], {})
    eventually(lambda: queue.feed("", "rival", [], {}))
    assert not queue.feed("second", "third", [], {})
