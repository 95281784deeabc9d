"""The page in a real browser."""

import shutil

import pytest
from playwright.sync_api import Error, expect, sync_playwright

from ppl.models.vgdl import save_game
from ppl.models.vgdl.experiments.materials import Sources, gather
from ppl.models.vgdl.match import attempt_of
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
def page(browser, server):
    page, problems = browser.new_page(), []
    page.set_default_timeout(300_000)
    page.on("pageerror", problems.append)
    page.on("request", lambda request: request.url.startswith(server.url) or problems.append(request.url))
    page.goto(server.url)
    yield page
    page.close()
    assert not problems


def walk(page, keys, outcome):
    """Each key is given its four frames, however slow the machine is."""
    expect(page.locator("#prompt")).to_contain_text("to begin")
    *early, last = [
        {"u": "ArrowUp", "d": "ArrowDown", "l": "ArrowLeft", "r": "ArrowRight"}.get(k, k) for k in keys
    ]
    for key in early:
        with page.expect_response(lambda answer: answer.request.post_data_json["tapped"] != "noop") as sent:
            page.keyboard.press(key)
        later = sent.value.json()["frame"] + 5
        page.wait_for_event("response", lambda answer, later=later: answer.json()["frame"] >= later)
    page.keyboard.press(last)
    expect(page.locator("#prompt")).to_contain_text(outcome)


def test_a_person_plays_the_tutorial_and_the_game_then_writes_advice(page, server, tmp_path):
    page.get_by_text("Start with the tutorial").click()
    walk(page, "urrrrd", "Level won")
    page.keyboard.press("Enter")
    walk(page, " rrrrrrrdr", "That was the tutorial")
    assert not list(tmp_path.iterdir())
    page.keyboard.press("Enter")

    expect(page.locator("#message")).to_contain_text("<b>good</b>")
    expect(page.locator("#legend")).to_have_text("BlblueGogoldGrgrayRered")
    pixel = "c => [...c.getContext('2d').getImageData(c.width * 1.05 / 6, c.height * 2.05 / 4, 1, 1).data]"
    assert tuple(page.locator("#board").evaluate(pixel)[:3]) == rgb("RED")
    walk(page, "d", "A life lost")
    page.reload()
    expect(page.locator("#lives")).to_have_text("Lives 2")
    page.keyboard.press("Enter")
    walk(page, "rr", "Level won")
    expect(page.locator("#score")).to_have_text("Score 5")
    page.keyboard.press("Enter")
    walk(page, "l", "Every level won")

    page.get_by_text("Save the message").click()
    expect(page.locator("#notice")).to_contain_text("empty")
    page.get_by_label("Advise the next player").press_sequentially("Red kills.")
    page.get_by_text("Save the message").click()
    expect(page.locator("#saved")).to_contain_text("cellar_0")
    save_game(server.arcade._game, tmp_path / "game")
    (material,) = gather(Sources([tmp_path / "game"], plays=[tmp_path]), pytest.fail)
    assert material.human_messages == ("Red kills.",) and "<b>good</b>" in material.plays[0].heard
    assert [attempt_of(episode).outcome for episode in material.plays[0].episodes] == ["lost", "won", "won"]


def test_the_agent_learns_from_typed_advice(page):
    page.locator("#advice").fill("Red kills you. Collect the gold to win.")
    page.get_by_text("Watch the agent").click()
    expect(page.locator("#prompt")).to_contain_text("Every level won")
    expect(page.locator("#lives")).to_have_text("Lives 3")
    assert "gold" in page.locator("#goal").inner_text()
    assert "You win when no gold is left" in page.locator(".belief", has_text="Gold").inner_text()
    assert "reliability" in page.locator("#trust").inner_text()
    assert "gold" in page.locator("#written").inner_text().lower()
