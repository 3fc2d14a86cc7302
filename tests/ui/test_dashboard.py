"""The dashboard in Chromium, in front of the real daemon and Mosquitto."""

import functools
import http.server
import threading
import time
from types import SimpleNamespace

import pytest

from daemon_support import Daemon
from edge_orbm.simulator import fly
from support import Client, Mosquitto, wait_for
from ui_support import HOSTILE, dashboard, fits_a_phone, hostile, trained

expect = pytest.importorskip("playwright.sync_api").expect

FLIGHT = fly(8).with_fault("egt_3", -200, start=800, rows=1000)


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    """Aircraft start from a learned model here, and anything else learns for 400 rows."""
    folder = tmp_path_factory.mktemp("gateway")
    trained(hostile).save(folder / "plane.orbm")
    config = folder / "gateway.toml"
    config.write_text('[[input]]\ntopic = "sensors/{asset}"\nquiet = 3600\n')
    options = config, "--initial", folder / "plane.orbm", "--learn-for", 400
    with (
        Mosquitto(folder) as broker,
        Daemon(broker.url, folder, *options) as daemon,
        dashboard("--state", daemon.state) as (url, _),
    ):
        client = Client(broker, "unused")

        def send(asset, start, end, channels=None):
            names = channels or hostile(FLIGHT.channels)
            times, rows = FLIGHT.time[start:end], FLIGHT.rows[start:end, : len(names)]
            batch = {"channels": names, "time": times.tolist(), "rows": rows.tolist()}
            client.publish(f"sensors/{asset}", batch)

        def show(asset, start, end, channels=None):
            """Send rows, and wait until the daemon's history has looked at them."""
            send(asset, start, end, channels)
            wait_for(lambda: daemon.samples(asset))
            last = FLIGHT.time[end - 1]
            wait_for(lambda: last in daemon.ask("asset", asset=asset)["detail"]["time"])

        yield SimpleNamespace(url=url, daemon=daemon, send=send, show=show)
        client.close()


def press(page, button, answer):
    """Wait for the page that answers, since the old one also refreshes and can show the effect."""
    button.click()
    expect(page.get_by_role("alert")).to_contain_text(answer)
    page.wait_for_load_state()


def test_from_the_overview_to_an_alarm_and_through_its_buttons(gateway, page):
    gateway.show("!healthy", 600, 700)
    gateway.show(HOSTILE, 600, 700)
    page.goto(gateway.url)
    expect(page.locator(".assets a", has_text="onerror")).to_contain_text("Normal")
    gateway.show(HOSTILE, 700, 850)
    worst = page.locator(".assets a", has_text="Alarm").filter(has_text="onerror")
    expect(worst).to_contain_text(f"{HOSTILE} read 1,1")
    names = page.locator(".assets a > b").all_text_contents()
    assert names.index(HOSTILE) < names.index("!healthy")
    assert fits_a_phone(page)
    worst.click()

    expect(page.locator("h1")).to_have_text(f"{HOSTILE} Alarm")
    page.wait_for_load_state()  # sizes mean nothing before the style sheets are in
    expect(page.locator(".charts figcaption b").first).to_have_text(HOSTILE)
    for line in ("score", "neurons", "measured", "expected"):
        assert page.locator(f"path.{line}").first.bounding_box()["width"] > 100
    expect(page.locator("#history tbody tr")).to_contain_text("Open")
    assert fits_a_phone(page)

    press(page, page.get_by_role("button", name="Acknowledge"), "Acknowledged.")
    expect(page.locator(".masthead")).to_contain_text("Acknowledged")
    expect(page.get_by_role("button", name="Acknowledge")).to_be_disabled()

    page.get_by_role("button", name="Shelve…").click()
    page.locator("#shelve select").select_option(label="8 hours")
    page.locator("#shelve input").fill("new <plug>")
    gateway.show(HOSTILE, 850, 900)  # the page moves on under the open question
    expect(page.locator(".tiles")).to_contain_text("300")
    press(page, page.locator("#shelve").get_by_role("button", name="Shelve"), "Shelved:")
    expect(page.locator(".masthead")).to_contain_text("Shelved until")
    until = gateway.daemon.ask("asset", asset=HOSTILE)["shelved_until"]
    assert until == pytest.approx(time.time() + 8 * 3600, abs=600)
    press(page, page.get_by_role("button", name="Unshelve"), "raise alarms again")

    page.get_by_role("button", name="Accept…").click()
    page.locator("#accept").get_by_role("button", name="Cancel").click()
    page.get_by_role("button", name="Accept…").click()
    press(page, page.get_by_role("button", name="Accept as normal"), "Accepted:")
    expect(page.locator("#history")).to_contain_text("Ended by accept")
    expect(page.get_by_text("When the latest alarm was raised")).to_be_visible()

    done = [a for a in gateway.daemon.ask("actions") if a["asset"] == HOSTILE]
    assert [a["action"] for a in done] == ["acknowledge", "shelve", "unshelve", "accept"]
    assert done[1]["note"] == "new <plug>"
    assert page.locator("img").count() == 0
    assert all(url.startswith(gateway.url) for url in page.requested)


def test_learning_shows_its_progress_and_no_score(gateway, page):
    gateway.show("pump", 0, 10, ["a", "b", "c"])
    page.goto(gateway.url)
    page.locator(".assets a", has_text="pump").click()
    gateway.show("pump", 10, 200, ["a", "b", "c"])
    expect(page.locator(".tiles")).to_contain_text("50%")
    expect(page.locator(".trend rect.learning").first).to_be_visible()
    assert page.locator("path.score").get_attribute("d") == ""
    expect(page.get_by_role("button", name="Accept…")).to_be_disabled()


def test_a_refusal_is_shown(gateway, page):
    gateway.show("paused", 600, 700)
    gateway.daemon.ask("pause", asset="paused")
    page.goto(f"{gateway.url}asset?name=paused")
    page.get_by_role("button", name="Accept…").click()
    press(page, page.get_by_role("button", name="Accept as normal"), "its learning is paused")


def test_it_says_when_it_has_lost_the_daemon_and_resumes(gateway, page):
    gateway.show("steady", 600, 700)
    page.goto(f"{gateway.url}asset?name=steady")
    expect(page.locator("h1")).to_contain_text("steady")
    gateway.daemon.stop()
    try:
        expect(page.get_by_role("status")).to_contain_text("Lost the daemon")
        expect(page.locator(".link:visible")).to_have_text("Not live")
        expect(page.locator("main[inert]")).to_contain_text("steady")
        page.reload()
        expect(page.get_by_role("status")).to_contain_text("Lost the daemon")
    finally:
        gateway.daemon.start()
    expect(page.locator("main:not([inert]) h1")).to_contain_text("steady")
    expect(page.locator(".link:visible")).to_have_text("Live")


def test_signing_in_and_losing_the_dashboard_itself(gateway, page, tmp_path):
    (tmp_path / "token").write_text("correct horse battery\n")
    with dashboard(gateway.daemon.state, "--token-file", tmp_path / "token") as (url, process):
        page.goto(url)
        page.get_by_label("token").fill("wrong")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_have_text("That is not the token.")
        page.get_by_label("token").fill("correct horse battery")
        page.keyboard.press("Enter")
        expect(page.locator("header")).to_contain_text("Gateway gw")
        page.wait_for_load_state()
        assert page.problems == []
        process.kill()
        expect(page.get_by_role("status")).to_contain_text("Lost the gateway")
    page.goto("about:blank")
    assert all("net::ERR_" in problem for problem in page.problems)
    page.problems.clear()


def test_a_page_whose_link_dropped_while_it_loaded_says_so(gateway, browser):
    with browser.new_page() as page:
        page.route("**", lambda route: route.abort())
        page.route(gateway.url, lambda route: route.continue_(), times=1)
        page.goto(gateway.url)
        expect(page.get_by_role("status")).to_contain_text("Lost the gateway")


def test_a_page_on_another_port_can_neither_read_it_nor_press_a_button(gateway, browser, tmp_path):
    gateway.show("bystander", 600, 700)
    (tmp_path / "index.html").write_text(
        f'<form method="post" action="{gateway.url}asset?name=bystander">'
        '<input name="seconds" value="60"><button name="action" value="shelve">Go</button></form>'
    )
    files = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with (
        http.server.ThreadingHTTPServer(("127.0.0.1", 0), files) as site,
        browser.new_page() as page,
    ):
        threading.Thread(target=site.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{site.server_port}/")
        site.shutdown()
        read = "url => fetch(url).then(answer => answer.text(), () => null)"
        assert page.evaluate(read, gateway.url) is None
        page.get_by_role("button").click()
        expect(page.locator("h1")).to_have_text("Forbidden")
    assert gateway.daemon.ask("asset", asset="bystander")["shelved_until"] is None


def test_a_hundred_assets_come_worst_first_in_one_request(gateway, page):
    for number in range(100):
        gateway.send(f"fleet-{number}", 700, 850 if number % 40 == 39 else 750)
    wait_for(lambda: gateway.daemon.samples("fleet-99") == 50)
    gateway.daemon.ask("acknowledge", asset="fleet-39")
    page.goto(gateway.url)
    names = page.locator(".assets a > b", has_text="fleet-")
    expect(names).to_have_count(100)
    assert names.all_text_contents()[:5] == [
        "fleet-79",
        "fleet-39",
        "fleet-0",
        "fleet-1",
        "fleet-2",
    ]
    assert {url for url in page.requested if "/static/" not in url} == {gateway.url}
