"""The console in Chromium, on real Kafka and Redis."""

import shutil
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect, sync_playwright

from ghirbal import Moderator
from ghirbal.devstack.stack import in_background
from ghirbal.stream.worker import Worker
from tests.console.samples import eventually, flag, publish, read, reviews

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


def press(page, *keys, then):
    for key in keys:
        page.keyboard.press(key)
    expect(page.locator("#status")).to_have_text(then)
    expect(page.locator("#cards")).to_have_attribute("aria-busy", "false")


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
    pages = {
        name: visit(console, http_credentials={"username": name, "password": password})
        for name, password in passwords.items()
    }
    seen = []
    for _ in range(4):
        texts = {name: page.locator(".post").inner_text() for name, page in pages.items()}
        for page in pages.values():
            page.keyboard.press("u")
        for name, page in pages.items():
            expect(page.locator("#cards")).not_to_contain_text(texts[name])
            seen.append((texts[name].removeprefix("post "), name))
    assert sorted(post_id for post_id, _ in seen) == list("01234567")
    assert sorted((it["post_id"], it["moderator"]) for it in reviews(settings)) == sorted(seen)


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
    assert page.locator("main :is(script, img, a)").count() == 0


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
    expect(page.locator(".post")).to_have_attribute("dir", "rtl")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    # The U key, as an Arabic layout reports it.
    page.locator("body").dispatch_event("keydown", {"key": "ع", "code": "KeyU"})
    press(page, then="تم الحفظ: نُقِض القرار.")
    assert [(it["action"], it["outcome"]) for it in reviews(settings)] == [("allow", "remove")]
    for path in ("/overview", "/try", "/docs"):
        page.goto(path)
        expect(page.locator("html")).to_have_attribute("lang", "ar")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
