"""The page in a real browser."""

import shutil

import pytest
from playwright.sync_api import Error, expect, sync_playwright

from ppl.models.vgdl import save_game
from ppl.models.vgdl.agent.match import attempt_of
from ppl.models.vgdl.experiments.materials import Sources, gather
from ppl.models.vgdl.syntax.colors import rgb

expect.set_options(timeout=300_000)  # the first frame may wait for the compiler


@pytest.fixture(scope="module")
def browser(unavailable):
    with sync_playwright() as playwright:
        try:
            path = shutil.which("chromium") or shutil.which("chromium-browser")
            browser = playwright.chromium.launch(executable_path=path)
        except Error as error:
            unavailable(f"Chromium could not be started: {error.message.splitlines()[0]}")
        yield browser
        browser.close()


@pytest.fixture
def visit(browser, site):
    """Opens the page in a fresh browser, or in a new tab `beside` another."""
    contexts, problems = [], []

    def open_page(link="", size=(800, 500), beside=None):
        if not beside:
            contexts.append(browser.new_context(viewport=dict(zip(("width", "height"), size, strict=True))))
        page = (beside.context if beside else contexts[-1]).new_page()
        page.set_default_timeout(300_000)
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda request: request.url.startswith(site.url) or problems.append(request.url))
        page.goto(site.url + link)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not problems


def tap(page, keys):
    """As fast as the browser takes them."""
    expect(page.locator("#prompt")).to_contain_text("to begin")
    for key in keys:
        page.keyboard.press(
            {"u": "ArrowUp", "d": "ArrowDown", "l": "ArrowLeft", "r": "ArrowRight"}.get(key, key)
        )


def walk(page, keys, outcome):
    tap(page, keys)
    expect(page.locator("#prompt")).to_contain_text(outcome)
    page.keyboard.press("Enter")


def in_view(page, *names):
    for name in names:
        expect(page.locator(f"#{name}")).to_be_in_viewport(ratio=0.99, timeout=10_000)


def test_two_people_play_at_once_and_write_advice(visit, site, tmp_path):
    ann, bob = visit("?id=Ann"), visit(size=(1366, 650))
    expect(ann.locator("#terms")).to_contain_text("time limit of 2:30")
    expect(ann.get_by_role("button", name="Watch the agent")).to_have_count(0)
    ann.get_by_text("Start with the tutorial").dblclick()
    expect(ann.locator("#title")).to_have_text("Tutorial")
    bob.get_by_text("Skip to the game").click()
    tap(bob, "r")
    walk(ann, "urrrrd", "Level won")
    walk(ann, " rrrrrrrdr", "That was the tutorial")

    expect(ann.locator("#message")).to_contain_text("<b>good</b>")
    pixel = "c => [...c.getContext('2d').getImageData(c.width * 1.05 / 6, c.height * 2.05 / 4, 1, 1).data]"
    assert tuple(ann.locator("#board").evaluate(pixel)[:3]) == rgb("RED")
    for page in (ann, bob):
        in_view(page, "board", "time", "prompt", "keys", "legend", "message-title", "pause")
    walk(ann, "d", "A life lost")
    walk(ann, "rr", "Level won")
    expect(ann.locator("#level")).to_have_text("Level 2 of 2")
    ann.reload()
    expect(ann.locator("#lives")).to_have_text("Lives 2")
    expect(ann.locator("#legend")).to_have_text("BlblueGogoldGrgrayRered")  # this level has no red
    walk(ann, "l", "Every level won")
    bob.keyboard.press("ArrowRight")
    expect(bob.locator("#score")).to_have_text("Score 5")

    status, box, save = ann.locator("#saved"), ann.locator("#text"), ann.get_by_text("Save the message")
    expect(ann.locator("#count")).to_have_text("0 of 2,000 characters")
    save.click()
    expect(status).to_have_text("Not saved: the message is empty.")
    box.press_sequentially("Red kills.")
    ann.reload()
    expect(box).to_have_value("Red kills.")
    expect(status).to_have_text("Not saved yet.")
    site.restart()
    save.click()
    expect(status).to_contain_text("Saved.")
    box.fill("x" * 2001)
    expect(status).to_have_text("Not saved yet.")
    save.click()
    expect(status).to_contain_text("the limit is 2,000")
    expect(ann.locator("#saved-text")).to_contain_text("Red kills.")
    in_view(ann, "text", "save", "count", "saved", "saved-text")
    expect(visit().get_by_text("Skip to the game")).to_be_visible()

    save_game(site.terms.game, tmp_path / "game")
    (material,) = gather(Sources([tmp_path / "game"], plays=[site.out]), pytest.fail)
    assert material.human_messages == ("Red kills.",) and "<b>good</b>" in material.plays[0].heard
    outcomes = [[attempt_of(episode).outcome for episode in play.episodes] for play in material.plays]
    assert outcomes == [["lost", "won", "won"], ["won"]]
    keys = [(event.key.name, event.down) for keys in material.plays[1].episodes[0].keys for event in keys]
    assert keys[:3] == [("RIGHT", True), ("RIGHT", False), ("RIGHT", True)]


def test_no_stray_key_failed_write_or_second_tab_ends_a_game(visit, site):
    page = visit()
    page.get_by_text("Skip to the game").click()
    tap(page, "u")
    expect(page.locator("#time")).not_to_have_text("Time left 2:30")
    page.locator("#leave").focus()
    page.keyboard.press(" ")
    page.keyboard.press("Enter")
    expect(page.locator("#prompt")).to_contain_text("Paused")
    page.locator("#leave").press("Enter")
    expect(page.locator("#question")).to_be_visible()
    page.keyboard.press("Enter")
    expect(page.locator("#question")).to_be_hidden()
    page.locator("#leave").click()
    page.get_by_text("Yes, leave").click()
    page.get_by_text("Continue my game").click()
    expect(page.locator("#board")).to_be_visible()

    site.arcade.tidy()
    (folder := site.out / "cellar_0" / "episodes").rename(site.out / "aside")
    folder.touch()
    page.keyboard.press("Enter")
    expect(page.locator("#notice")).to_contain_text("could not save")
    folder.unlink()
    page.keyboard.press("Enter")
    expect(page.locator("#prompt")).to_contain_text("to go on")

    second = visit(beside=page)
    second.get_by_text("Continue my game").click()
    expect(second.locator("#prompt")).to_contain_text("Paused")
    page.keyboard.press("Enter")
    expect(page.locator("#notice")).to_contain_text("another tab")
    for key in ("Enter", "ArrowRight", "ArrowRight"):
        second.keyboard.press(key)
    expect(second.locator("#prompt")).to_contain_text("Level won")
    assert [path.name for path in folder.iterdir()] == ["0000_lvl0.jsonl.gz"]


def test_the_agent_learns_from_typed_advice(visit, site):
    page = visit(f"#{site.arcade.host_key}")
    page.locator("#advice").fill("Red kills you. Collect the gold to win.")
    page.get_by_role("button", name="Watch the agent").click()
    expect(page.locator("#prompt")).to_contain_text("The agent is thinking")
    page.get_by_role("button", name="Pause").click()
    expect(page.locator("#prompt")).to_contain_text("Paused")
    page.locator("#speed").select_option("20")
    page.locator("#speed").press("Enter")
    expect(page.locator("#prompt")).to_contain_text("Every level won")
    expect(page.locator("#lives")).to_have_text("Lives 3")
    assert "gold" in page.locator("#goal").inner_text()
    assert "You win when no gold is left" in page.locator(".belief", has_text="Gold").inner_text()
    red = page.locator(".belief", has_text="Red kills").inner_text()
    assert "told, untested" in red and "Never touched" in red
    trust = page.locator("#trust").inner_text()
    assert "Confirmed: gold must be gone to win" in trust and "Untested: touching red can kill you" in trust
    assert "reliability" in trust and "gold" in page.locator("#written").inner_text().lower()
    assert not site.out.exists()
