"""The page in real Chromium, against the real command."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
MARKUP = "<img src=x onerror=alert(1)>"
expect.set_options(timeout=60_000)


@pytest.fixture
def open_tab():
    faults = []
    with sync_playwright() as playwright:
        offline = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=offline)
        context = browser.new_context(viewport={"width": 1200, "height": 700})
        context.on("weberror", lambda fault: faults.append(fault.error))
        context.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))

        def opened(address):
            page = context.new_page()
            page.goto(address)
            expect(page.locator(".tile.cursor")).to_be_visible()
            return page

        yield opened
        browser.close()
    assert not faults


def press(page, *keys, saved):
    for key in keys:
        page.keyboard.press(key) if len(key) == 1 or key[0].isupper() else page.keyboard.type(key)
    expect(page.locator("#status")).to_have_text(f"Saved: {saved}")


def drag(page, start, end):
    """Between two points of the image."""
    canvas = page.locator("canvas")
    zoom, left, top = map(float, canvas.get_attribute("data-mapping").split(","))
    frame = canvas.bounding_box()
    for (x, y), action in ((start, page.mouse.down), (end, page.mouse.up)):
        page.mouse.move(frame["x"] + left + zoom * x, frame["y"] + top + zoom * y, steps=2)
        action()


def test_relabel_reject_draw_undo_and_restart(start_server, open_tab, counted, counts):
    server, address, port = start_server()
    page = open_tab(address)
    stale = open_tab(address)
    stale.route("**/api/overview*", lambda route: route.abort())

    press(page, "2", saved="Indeterminate → Betula")
    press(page, "Space", "Space", "t", MARKUP, "Enter", saved=f"2 grains → {MARKUP}")
    expect(page.locator(".tile b").nth(1)).to_have_text(MARKUP)
    assert counts(counted) == [f"sample,Pinus,Betula,{MARKUP},Indeterminate", "2 cm,3,0,1,0", "10 cm,0,1,1,0"]
    press(page, "u", saved=f"undid “2 grains → {MARKUP}”")
    press(page, "ArrowRight", "ArrowRight", "x", "x", "u", saved="undid “Pinus rejected”")

    stale.keyboard.press("x")
    expect(stale.locator(".failure")).to_contain_text("changed in another tab")
    stale.close()

    page.goto(f"{address}?#view=field&sample=10+cm")
    expect(page.locator("#hints")).to_contain_text("Draw")
    drag(page, (140, 130), (180, 170))
    press(page, "salix", "Enter", saved="salix drawn")
    press(page, "d", "ArrowLeft", "Shift+ArrowUp", "Enter", "pin", "Enter", saved="Pinus drawn")
    drawn = [line.split(",") for line in counts(counted, "grains.csv") if ",drawn," in line]
    assert list(map(float, drawn[0][2:6])) == pytest.approx([140, 130, 180, 170], abs=1)

    server.kill()
    server.wait()
    assert counts(counted) == ["sample,Pinus,Betula,salix,Indeterminate", "2 cm,2,1,0,0", "10 cm,1,2,1,0"]
    page.keyboard.press("u")
    expect(page.locator(".failure")).to_contain_text("Not saved")
    server, _, _ = start_server(port)
    page.reload()
    expect(page.locator("#progress")).to_have_text("3 of 7 checked")
    press(page, "u", saved="undid “Pinus drawn”")
    expect(page.locator("#hints")).to_contain_text("Whole field is right")
    press(page, "w", saved="a.png wholly checked")
    expect(page.locator("#field-state")).to_contain_text("wholly checked")
    server.terminate()
    assert server.wait() == 0
    assert counts(counted) == ["sample,Pinus,Betula,salix,Indeterminate", "2 cm,2,1,0,0", "10 cm,0,2,1,0"]
    assert "salix" in (counted / "report.html").read_text(encoding="utf-8")
