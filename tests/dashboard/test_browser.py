"""The dashboard in real Chromium."""

import json
from functools import partial

import pytest
from aiohttp import web

from shunter import App, Server
from shunter.dashboard import content, pages
from tests.dashboard.reader import PROJECT, TOKEN
from tests.scenarios import project

SIGNED_IN = {"http_credentials": {"username": "anyone", "password": TOKEN}}
HOSTILE = """"'></title></svg><i id=x>a</i><script>b</script> ![c](d) `e` {{ 7*7 }} &amp;"""
PATHS = ("", "pull/1", "pull/2", "flaky", "fleets", "cost", "search?q=script", "../../status")

# The lowest contrast of any visible text against what lies behind it, by WCAG's formula.
WORST_CONTRAST = """() => {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
  const luminance = (layers) => {
    for (const colour of layers) { canvas.fillStyle = colour; canvas.fillRect(0, 0, 1, 1); }
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data]
      .map(v => v / 255).map(v => v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const ratios = [...document.querySelectorAll("body *:not(svg, svg *)")]
    .filter(e => e.checkVisibility())
    .filter(e => [...e.childNodes].some(n => n.nodeType == 3 && n.data.trim()))
    .map(e => {
      const layers = [];
      for (let p = e; p; p = p.parentElement) layers.unshift(getComputedStyle(p).backgroundColor);
      const back = luminance(layers), front = luminance([getComputedStyle(e).color]);
      return Math.max(back / front, front / back);
    });
  return Math.min(...ratios);
}"""
OVERFLOWING = """() => [document.documentElement, ...document.querySelectorAll(".scroll")]
  .filter(e => e.scrollWidth > e.clientWidth).length"""


@pytest.fixture
async def home(rig):
    """A repository in which every name is hostile. Returns the address of its grid."""
    flaky = project.job("flaky", HOSTILE.replace('"', '\\"'), name=json.dumps(HOSTILE + "W" * 90))
    workflows = {"pull.yml": project.dispatchable("pull", project.PULL_JOBS + flaky)}
    repo = await project.create(rig, "platforms: {C++ on Windows: 'win-*'}", workflows=workflows)
    repo.set_duration("*", 300)
    repo.fail_jobs("*WWW*", step=HOSTILE, message=HOSTILE, attempt=1)
    titled = {"title": HOSTILE + "W" * 150, "labels": [HOSTILE[:50]]}
    pull = repo.open_pull_request(branch='<i/id="x">', author="mira", **titled)
    other = repo.open_pull_request(**titled)
    await rig.finish()
    assert pull.check("CI").title.startswith("Failed: ")
    await project.say(rig, pull, "/ci retry")
    await project.say(rig, other, f"/ci override {HOSTILE}", by="admin")
    await rig.finish()
    return f"{rig.server.url}/dashboard/{PROJECT}"


async def test_hostile_names_stay_text_and_nothing_else_is_loaded(browser, rig, home):
    page = await browser.new_page(**SIGNED_IN)
    complaints, requests = [], []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("request", lambda request: requests.append(request.url))
    for path in PATHS:
        await page.goto(home + path)
        assert await page.locator("#x, body script, main img, main [style]").count() == 0
        if path not in ("cost", "../../status"):
            assert HOSTILE in await page.inner_text("main"), path
    await page.goto(home)
    await page.get_by_role("link", name="C++ on Windows").first.click()
    await page.get_by_role("link", name="win-build").wait_for()
    assert complaints == []
    assert all(url.startswith(f"{rig.server.url}/dashboard/") for url in requests)
    assert not any(TOKEN in url for url in requests)


async def test_pages_are_legible_in_light_and_dark_and_fit_a_phone(browser, home):
    page = await browser.new_page(**SIGNED_IN)
    for path in PATHS:
        await page.goto(home + path)
        backgrounds = set()
        for scheme in ("light", "dark"):
            await page.emulate_media(color_scheme=scheme)
            assert await page.evaluate(WORST_CONTRAST) >= 4.5, (path, scheme)
            backgrounds.add(await page.evaluate("getComputedStyle(document.body).backgroundColor"))
        assert len(backgrounds) == 2
        await page.set_viewport_size({"width": 360, "height": 740})
        assert await page.evaluate(OVERFLOWING) == 0, path
        await page.set_viewport_size({"width": 1280, "height": 720})


async def test_it_works_under_a_prefix_and_without_javascript(browser, rig, aiohttp_server):
    repo = await project.create(rig)
    repo.fail_jobs("win-build")
    await project.finished(rig, repo, title="Red on Windows")
    settings = rig.server.services.settings
    await rig.stop_server()
    application = web.Application()
    Server(App(), settings, clock=rig.clock).mount(application, "/ci/bot")
    server = await aiohttp_server(application)

    page = await browser.new_page(java_script_enabled=False, **SIGNED_IN)
    failures = []
    page.on("response", lambda reply: reply.ok or reply.status == 302 or failures.append(reply))
    await page.goto(str(server.make_url("/ci/bot/dashboard")))
    await page.get_by_role("link", name="failed: windows").click()
    await page.get_by_role("img", name="failed on windows.large").wait_for()
    assert await page.get_by_role("img", name="linux.large").count() == 0
    await page.get_by_role("link", name="Show all platforms").click()
    await page.get_by_role("img", name="passed on linux.large").first.wait_for()
    for name in ("Flaky", "Fleets", "Cost", "Server"):
        await page.get_by_role("link", name=name).click()
        await page.get_by_role("heading", name=name, level=1).wait_for()
    await page.get_by_role("link", name="Changes").click()
    await page.get_by_role("searchbox").fill("https://github.com/example/project/pull/1/files")
    await page.keyboard.press("Enter")
    await page.get_by_role("heading", name="#1 Red on Windows").wait_for()
    assert failures == []
    await server.close()


async def test_a_refresh_keeps_focus_text_and_place_and_a_pause_outlasts_links(browser, rig):
    await project.started(rig, await project.create(rig))
    page = await browser.new_page(**SIGNED_IN)
    await page.clock.install()
    await page.set_viewport_size({"width": 1280, "height": 300})
    await page.goto(f"{rig.server.url}/dashboard/{PROJECT}pull/1")
    await page.keyboard.press("Tab")
    assert await page.locator(":focus").inner_text() == "Skip to the content"
    await page.keyboard.press("Enter")
    assert await page.locator("main:focus").count() == 1
    await page.get_by_role("searchbox").fill("half a wo")
    await page.get_by_role("link", name="win-build").focus()
    await page.evaluate("scrollTo(0, 120)")
    await rig.finish()
    await page.clock.fast_forward(pages.REFRESH_SECONDS * 1000)
    await page.get_by_text("4 jobs passed on 2 platforms").first.wait_for()
    assert await page.locator(":focus").inner_text() == "win-build"
    assert await page.get_by_role("searchbox").input_value() == "half a wo"
    assert await page.evaluate("scrollY") == 120

    for toggle, refreshers in (("Pause refresh", 0), ("Resume refresh", 1)):
        await page.get_by_role("link", name=toggle).click()
        await page.get_by_role("link", name="Cost").click()
        await page.get_by_role("heading", name="Cost", level=1).wait_for()
        assert await page.locator("script").count() == refreshers
    await page.wait_for_load_state()
    await rig.stop_server()
    await page.clock.fast_forward(pages.REFRESH_SECONDS * 1000)
    await page.get_by_text("The server does not answer").wait_for()


async def test_without_the_script_a_page_still_refreshes(browser, rig, monkeypatch):
    monkeypatch.setattr(pages, "respond", partial(pages.respond, refresh=1))
    await project.started(rig, await project.create(rig))
    page = await browser.new_page(java_script_enabled=False, **SIGNED_IN)
    await page.goto(f"{rig.server.url}/dashboard/{PROJECT}pull/1")
    await rig.finish()
    await page.get_by_text("4 jobs passed on 2 platforms").first.wait_for()


async def test_a_long_list_keeps_its_headings_and_ends_in_older_and_newer(
    browser, rig, monkeypatch
):
    monkeypatch.setattr(content, "_ROWS_ALONE", 6)
    repo = await project.create(rig)
    for _ in range(13):
        repo.open_pull_request(fork=True)
    await rig.advance(120)
    page = await browser.new_page(viewport={"width": 1280, "height": 300}, **SIGNED_IN)
    await page.goto(f"{rig.server.url}/dashboard/{PROJECT}pulls")
    await page.get_by_role("link", name="Older").click()
    await page.get_by_role("link", name="#7 ").wait_for()
    await page.evaluate("scrollTo(0, document.body.scrollHeight)")
    heading = await page.get_by_role("columnheader", name="CI", exact=True).bounding_box()
    assert heading["y"] == pytest.approx(0, abs=1)
    for name in ("Older", "Newer"):
        assert 0 < (await page.get_by_role("link", name=name).bounding_box())["y"] < 300
    await page.get_by_role("link", name="Newer").click()
    await page.get_by_role("link", name="#13 ").wait_for()


async def test_on_a_phone_figures_keep_their_labels_and_charts_give_their_values(browser, home):
    page = await browser.new_page(viewport={"width": 360, "height": 740}, **SIGNED_IN)
    for path in ("flaky", "cost", "../../status", "fleets"):
        await page.goto(home + path)
        cells = await page.locator("table.list td:visible").all_inner_texts()
        assert cells and all(cell.strip()[0].isalpha() for cell in cells if cell.strip()), cells
    chart = page.locator("figure", has_text="Share of jobs started")
    await chart.locator("summary").focus()
    await page.keyboard.press("Enter")
    assert "%" in await chart.get_by_role("cell").first.inner_text()
