"""The console in Chromium, on real Kafka and Redis."""

import shutil
import threading
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect, sync_playwright

from ghirbal import Moderator
from ghirbal.devstack.stack import in_background
from ghirbal.errors import ModelUnavailableError
from ghirbal.stream.worker import Worker
from tests.console.samples import WordListScorer, eventually, flag, publish, read, reviews

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser, start_console):
    """Opens a page, and fails the test on a script error, a blocked resource or a request elsewhere."""
    contexts, faults = [], []

    def open_page(console, path="/", **options):
        contexts.append(browser.new_context(base_url=str(console.base_url), **options))
        page = contexts[-1].new_page()
        page.set_default_timeout(60_000)
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on("console", lambda it: "Content Security Policy" in it.text and faults.append(it.text))
        page.on("request", lambda it: it.url.startswith(str(console.base_url)) or faults.append(it.url))
        page.goto(path)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []


def settled(page):
    expect(page.locator("#cards")).to_have_attribute("aria-busy", "false")


def press(page, *keys, then):
    if keys:
        settled(page)
    for key in keys:
        page.keyboard.press(key)
    expect(page.locator("#status")).to_have_text(then)
    settled(page)


def fill(settings, queue, *flags):
    publish(settings, settings.flags_topic, *flags)
    eventually(lambda: sum(queue.offsets().values()) == len(flags))


def test_a_published_post_becomes_a_card_and_a_key_press_a_review(settings, start_console, visit):
    page = visit(start_console(settings, moderator=Moderator(settings)))
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    text = "shut up you stupid fucking idiot"
    with in_background(Worker(settings)):
        publish(settings, settings.posts_topic, {"id": 42, "text": text})
        expect(page.locator(".post")).to_have_text(text)

    expect(page.locator(".post")).to_have_css("filter", "blur(9px)")
    page.keyboard.press("r")
    expect(page.locator(".post")).to_have_css("filter", "none")
    expect(page.locator("mark").first).to_be_visible()
    expect(page.locator(".post")).to_have_text(text)
    started = datetime.now(UTC).replace(microsecond=0)
    press(page, "1", "u", then="Saved: the decision is upheld.")

    [(_, flagged)], [(key, review)] = (
        read(settings, settings.flags_topic),
        read(settings, settings.reviews_topic),
    )
    assert (key, review["decision_id"], review["source"]) == (
        b"42",
        flagged["decision_id"],
        flagged["source"],
    )
    assert (review["moderator"], review["verdict"], review["outcome"]) == ("local", "uphold", "remove")
    assert started <= datetime.fromisoformat(review["reviewed_at"]) <= datetime.now(UTC)
    assert "idiot" not in str(review)
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()


def test_two_moderators_at_once_judge_each_post_once(settings, start_console, visit, queue):
    passwords = {"day": "first long password", "night": "second long password"}
    console = start_console(settings, console_moderators=passwords)
    fill(settings, queue, *[flag(f"post {number}", f"{number}") for number in range(8)])
    pages = {name: visit(console) for name in passwords}
    for name, page in pages.items():
        page.get_by_label("Name").fill(name)
        page.get_by_label("Password").fill(passwords[name])
        page.get_by_role("button", name="Sign in").click()
    seen = []
    for _ in range(4):
        texts = {name: page.locator(".post").inner_text() for name, page in pages.items()}
        for page in pages.values():
            settled(page)
            page.keyboard.press("u")
        for name, page in pages.items():
            expect(page.locator("#cards")).not_to_contain_text(texts[name])
            seen.append((texts[name].removeprefix("post "), name))
    assert sorted(post_id for post_id, _ in seen) == list("01234567")
    assert sorted((it["post_id"], it["moderator"]) for it in reviews(settings)) == sorted(seen)
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Password")).to_be_visible()
    assert page.goto("/overview").status == 401


def test_markup_and_direction_overrides_stay_text(settings, start_console, visit, queue):
    hostile = '</textarea></p><script>alert(1)</script><img src=x onerror="alert(2)"> {{7*7}} &amp; \u202eabc'
    text, shown = f"idiot {hostile}", "idiot " + hostile.replace("\u202e", "⟦RLO⟧")
    console = start_console(settings)
    fill(
        settings, queue, flag(text, hostile, author_id=hostile, passthrough={hostile: "javascript:alert(3)"})
    )
    page = visit(console)
    expect(page.locator(".post")).to_have_text(shown)
    page.keyboard.press("r")
    expect(page.locator("mark")).to_have_text("idiot")
    expect(page.locator(".post")).to_have_text(shown)
    assert page.locator("#cards :is(script, img, a, textarea)").count() == 0
    assert "\u202e" not in page.locator("body").inner_text()

    page.goto("/try")
    page.locator("textarea").fill(text)
    page.get_by_role("button", name="Check").click()
    expect(page.locator(".post")).to_have_text(shown)
    expect(page.locator("textarea")).to_have_value(text)
    assert page.locator("main :is(form, #result) :is(script, img, a)").count() == 0


def test_keys_change_the_category_skip_overturn_and_undo(settings, start_console, visit, queue):
    console = start_console(settings)
    fill(settings, queue, flag("first", "1", category="race"), flag("second", "2", action="remove"))
    page = visit(console)
    post = page.locator(".post")
    expect(post).to_have_text("first")
    press(page, "s", then="Skipped.")
    expect(post).to_have_text("second")
    press(page, "z", then="Undone.")
    expect(post).to_have_text("first")
    press(page, "3", "u", then="Saved: the decision is upheld.")
    press(page, "o", then="Saved: the decision is overturned.")
    press(page, "z", then="Undone.")
    expect(post).to_have_text("second")
    assert [
        (
            it["post_id"],
            it["verdict"],
            it["outcome"],
            it["restore"],
            it["labels"] and it["labels"]["category"],
        )
        for it in reviews(settings)
    ] == [
        ("1", "uphold", "remove", False, "religion"),
        ("2", "overturn", "allow", True, None),
        ("2", "withdrawn", "remove", False, None),
    ]


def test_a_filter_or_leaving_the_page_frees_the_card(settings, start_console, visit, queue):
    console = start_console(settings, queue_claim_seconds=3600)
    fill(settings, queue, flag("english", score=0.9), flag("tunisian", language="aeb"))
    page = visit(console)
    expect(page.locator(".post")).to_have_text("english")
    page.get_by_label("All languages").select_option("aeb")
    expect(page.locator(".post")).to_have_text("tunisian")
    page.get_by_role("link", name="Overview").click()
    expect(page.locator(".figures b").first).to_have_text("2")
    expect(visit(console).locator(".post")).to_have_text("english")
    expect(visit(console).locator(".post")).to_have_text("tunisian")


def test_an_audit_sample_is_labelled_in_arabic_on_a_phone(settings, start_console, visit):
    publish(settings, settings.audit_topic, flag("@user صباح الخير", action="allow", sampling_rate=0.1))
    page = visit(start_console(settings), "/?kind=audit", viewport={"width": 360, "height": 700})
    page.get_by_role("link", name="العربية").click()
    expect(page.locator("html")).to_have_attribute("dir", "rtl")
    expect(page.locator(".post div")).to_have_attribute("dir", "rtl")
    settled(page)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    # The U key, as an Arabic layout reports it.
    page.locator("body").dispatch_event("keydown", {"key": "ع", "code": "KeyU"})
    press(page, then="تم الحفظ: مسيء.")
    assert [(it["action"], it["outcome"]) for it in reviews(settings)] == [("allow", "remove")]
    for path in ("/overview", "/try", "/docs"):
        page.goto(path)
        expect(page.locator("html")).to_have_attribute("lang", "ar")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_second_press_or_click_does_not_judge_the_next_card(settings, start_console, visit, queue):
    console = start_console(settings)
    fill(settings, queue, *[flag(f"post {n}", f"{n}", score=0.9 - n / 10) for n in range(3)])
    page = visit(console)
    expect(page.locator(".post")).to_have_text("post 0")
    settled(page)
    # Pressed as soon as the next card is there, however slow the machine.
    page.evaluate(
        """new MutationObserver((_, watch) => {
            watch.disconnect();
            document.body.dispatchEvent(new KeyboardEvent("keydown", {key: "u", bubbles: true}));
        }).observe(document.getElementById("cards"), {childList: true})"""
    )
    press(page, "u", then="Saved: the decision is upheld.")
    expect(page.locator(".post")).to_have_text("post 1")
    page.get_by_role("button", name="Overturn").dblclick(delay=100)
    press(page, then="Saved: the decision is overturned.")
    assert [it["post_id"] for it in reviews(settings)] == ["0", "1"]


def test_a_retry_and_an_undo_reach_the_verdict_that_was_not_confirmed(settings, start_console, visit, queue):
    console = start_console(settings)
    fill(settings, queue, *[flag(f"post {n}", f"{n}", score=0.9 - n / 10) for n in range(3)])
    page = visit(console)
    expect(page.locator(".post")).to_have_text("post 0")
    press(page, "u", then="Saved: the decision is upheld.")
    for key, answer in [("z", "Undone."), ("o", "Saved: the decision is overturned.")]:
        page.route("**/verdict?*", lambda it: it.fetch() and it.fulfill(status=503, body="Late"), times=1)
        press(page, "u", then="Late")
        press(page, key, then=answer)
    found = [(it["post_id"], it["verdict"], it["restore"]) for it in reviews(settings)]
    assert found[1:] == [
        ("1", "uphold", False),
        ("1", "withdrawn", False),
        ("1", "uphold", False),
        ("1", "overturn", True),
    ]


def left_of(page, *words):
    """Where each starts on the screen."""
    script = """word => {
        const walker = document.createTreeWalker(document.querySelector(".post"), NodeFilter.SHOW_TEXT);
        while (!walker.nextNode().data.includes(word));
        const [node, range] = [walker.currentNode, new Range()];
        range.setStart(node, node.data.indexOf(word));
        range.setEnd(node, node.data.indexOf(word) + word.length);
        return range.getBoundingClientRect().left;
    }"""
    return [page.evaluate(script, word) for word in words]


def test_a_card_can_be_read_whole_on_a_phone(settings, start_console, visit, queue):
    text = "sakker fommek يا 7mar\nانت غبي جدا ya 3ar!" + "\n" * 31 + "idiot"
    console = start_console(settings)
    fill(settings, queue, flag(text, score=0.9), flag("next", language="de"))
    page = visit(console, viewport={"width": 360, "height": 640}, has_touch=True)
    page.get_by_role("button", name="Reveal").tap()
    expect(page.locator("mark").first).to_be_visible()
    for words in [("fommek", "يا", "7", "mar"), ("!", "ya", "3", "انت")]:
        assert left_of(page, *words) == sorted(left_of(page, *words))
    expect(page.locator(".gap")).to_have_text("30 blank lines")
    assert page.locator(".post").evaluate("it => it.scrollHeight <= it.clientHeight")
    page.get_by_role("button", name="Blur").tap()
    expect(page.locator(".post")).to_have_css("filter", "blur(9px)")
    settled(page)
    page.get_by_role("button", name="Uphold").tap()
    expect(page.locator(".post")).to_have_text("next")
    expect(page.locator(".post")).to_be_in_viewport(ratio=0.9)
    expect(page.locator(".tags")).to_contain_text("German")
    page.goto("/nowhere")
    expect(page.get_by_role("alert")).to_have_text("There is no such page.")


def test_threats_harm_filters_the_authors_record_and_undo_across_filters(
    settings, start_console, visit, queue
):
    labels = {"offensive": True, "hate": False, "category": None, "threat": True}
    threat = flag("threat", "a/b?c", labels=labels, priority=3, author_id="x")
    console = start_console(settings, console_post_url="https://site.example/p/{post_id}")
    fill(settings, queue, flag("plain", score=0.99), flag("hate", category="race", author_id="x"), threat)
    page = visit(console)
    expect(page.locator(".alert")).to_contain_text("Possible threat")
    expect(page.get_by_text("Open the post")).to_have_attribute("href", "https://site.example/p/a%2Fb%3Fc")
    press(page, "h", "u", then="Saved: the decision is upheld.")
    assert reviews(settings)[0]["labels"] == labels | {"sexual": False, "insult": True, "profanity": False}
    expect(page.locator(".history")).to_contain_text("Found abusive · Threat · Insult · local")

    with page.expect_navigation():
        page.get_by_label("All harms").select_option("hate")
    expect(page.locator(".waiting")).to_have_text("1 waiting")
    press(page, "z", then="Undone.")
    expect(page.locator(".post")).to_have_text("threat")
    expect(page.get_by_label("All harms")).to_have_value("")


def test_a_stuck_model_does_not_freeze_the_queue(settings, start_console, visit, queue):
    finish = threading.Event()

    class Stuck(WordListScorer):
        def score(self, texts, languages):
            finish.wait(300)
            return super().score(texts, languages)

    console = start_console(settings, scorer=Stuck())
    fill(settings, queue, *[flag(f"post {n}", score=0.9 - n / 100) for n in range(8)])
    page = visit(console)
    try:
        for number in range(7):
            expect(page.locator(".post")).to_have_text(f"post {number}")
            press(page, "r", "s", then="Skipped.")
    finally:
        finish.set()


def test_trying_a_text_shows_true_thresholds_and_never_loses_the_text(start_console, visit, tmp_path):
    class Fragile(WordListScorer):
        def score(self, texts, languages):
            if "outage" in texts:
                raise ModelUnavailableError("down")
            return super().score(texts, languages)

    (policy := tmp_path / "policy.toml").write_text(
        "[thresholds.words.all]\noffensive = {review = 0.5, remove = 0.901}"
    )
    page = visit(start_console(scorer=Fragile(), policy=policy, check_max_bytes=500), "/try")
    for text, answer in [
        ("you are such an idiot", "0.900 Review from 0.500 · removed from 0.901"),
        ("good morning to you", "0.05 Review from 0.50"),
        ("long " * 200, "too long"),
        ("outage", "The model is not answering"),
    ]:
        page.locator("textarea").fill(text)
        page.get_by_role("button", name="Check").click()
        expect(page.locator("#result")).to_contain_text(answer)
        expect(page.locator("textarea")).to_have_value(text)
    page.get_by_role("button", name="العربية").click()
    expect(page.locator("html")).to_have_attribute("lang", "ar")
    expect(page.locator("textarea")).to_have_value("outage")
