"""The task page: its files, and taking part in a real browser."""

import io
import json
import re
import shutil
from urllib.parse import quote

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageCms
from PIL.PngImagePlugin import PngInfo
from playwright.sync_api import expect
from scipy.spatial import procrustes

import tripletune as tt
from search.collection.site.images import LARGEST_SIDE, publish_images
from search.collection.site.writing import write_site
from search.collection.stimuli import Stimuli
from tests.search.collection.site_participant import answer, begin, download, press, saved
from tests.search.collection.site_web import EXPERIMENT, HOST, Web
from trainables.data.answers import ROLES

SITE = f"{HOST}/site/"
WORDS = ("ox", "cat", "zebra", "elephant", "hippopotamus")
HOSTILE = (
    'a, "b"',
    "two\nlines",
    "crème 猫",
    "</script><img src=x onerror=fail()>",
    "007",
    "=1+1",
    "-1",
    "@{list}$&",
    "'=quoted",
)


@pytest.fixture
def web(browser, tmp_path):
    """At the end, no page has had an error or asked for anything outside the stand-ins."""
    web = Web(browser, tmp_path)
    yield web
    web.close()
    assert web.faults == []


def configure(site, **settings):
    with (site / "settings.js").open("a") as file:
        file.write(f"Object.assign(SETTINGS, {json.dumps({'pauseMs': 0} | settings)});\n")


def small_site(site, ids=WORDS, query="anchored", lists=2, count=3, images=(), **settings):
    """Write a site whose questions show neighbouring ids, and return the questions."""
    rows = [
        [number, at, "random", *(ids[(number + at + step) % len(ids)] for step in range(3))]
        for number in range(1, lists + 1)
        for at in range(1, count + 1)
    ]
    questions = pd.DataFrame(rows, columns=["list", "position", "kind", *ROLES[query][:3]])
    write_site(site, questions[::-1], query, Stimuli(ids, ids, images))
    configure(site, **settings)
    return questions


def patches(folder, colours):
    """Write an image for each pair of red and green."""
    folder.mkdir()
    paths = tuple(folder / f"patch{at:02}.png" for at in range(len(colours)))
    for path, (red, green) in zip(paths, colours, strict=True):
        Image.new("RGB", (8, 8), (red, green, 128)).save(path)
    return paths


def shows(page, text):
    expect(page.locator("body")).to_contain_text(text, use_inner_text=True, timeout=20_000)


def test_a_designed_study_is_taken_and_its_files_recover_the_planted_embedding(web, tmp_path):
    planted = np.random.default_rng(0).integers(256, size=(12, 2))
    ids = [path.stem for path in patches(tmp_path / "images", planted)]
    sizes = {"workers": 4, "questions": 80, "checks": 2, "repeats": 3, "shared": 5}
    questions = tt.design(tmp_path / "images", **sizes, seed=1, out=tmp_path / "study")
    configure(tmp_path / "study" / "site", datapipe=EXPERIMENT, completionCode="C0DE")
    web.pipe.conditions, folder = 4, tmp_path / "answers"
    folder.mkdir()

    page = web.computer()
    for worker in ("steady", "reloads", "fails", "queued"):
        web.pipe.faults = {"fails": ["offline"], "queued": ["queued"]}.get(worker, [])
        begin(page, f"{HOST}/study/site/?PROLIFIC_PID={worker}&STUDY_ID=s1&SESSION_ID=x{worker}")
        answer(page, 40)
        if worker == "reloads":
            page.reload()
            shows(page, "You have answered 40 of 80 questions.")
            press(page, "Continue")
        answer(page, 40)
        if worker == "fails":
            shows(page, "could not be sent")
            assert "C0DE" not in page.inner_text("body")
            download(page, folder)
        shows(page, "C0DE")
    assert (len(web.pipe.files), web.pipe.uploads) == (3, 4)
    for name, content in web.pipe.files.items():
        (folder / name).write_text(content)

    rows = pd.concat(map(saved, folder.iterdir())).sort_values("list", kind="stable")
    assert rows[questions.columns].to_numpy().tolist() == questions.astype(str).to_numpy().tolist()
    assert list(rows["worker"].unique()) == ["steady", "reloads", "fails", "queued"]
    assert (rows["study_id"] + rows["session_id"] == "s1x" + rows["worker"]).all()
    assert rows["rt_ms"].str.isdecimal().all()
    assert not [url for url in web.requests if "patch" in url]

    with pytest.warns(tt.Notice, match="8 attention check"):
        answers = tt.read_answers(folder)
    assert len(answers) == 4 * (80 - 2)
    model = tt.TripletEmbedding("ste", dim=2, random_state=0).fit(answers)
    assert procrustes(planted, model.embedding_.loc[ids])[2] < 0.05


@pytest.mark.parametrize("query", ROLES)
def test_hostile_names_stay_text_and_read_back_exactly(web, tmp_path, query):
    questions = small_site(tmp_path / "site", HOSTILE, query, lists=1, count=len(HOSTILE))
    roles, page = list(ROLES[query]), web.computer()
    begin(page, f"{SITE}?participant={quote('=cmd|../<b>é')}")
    keys = {"anchored": [None, "ArrowLeft", "J"], "odd_one_out": ["1", "ArrowDown", "3"]}[query]
    chosen = []
    for at, shown in enumerate(questions[roles[:3]].to_numpy().tolist()):
        page.locator(".card").first.wait_for()
        assert page.locator(".card").all_text_contents() == shown
        place = at % 3 if keys[at % 3] else 2
        page.keyboard.press(keys[place])
        chosen.append(shown[place])
    file = download(page, tmp_path / "answers")
    assert re.fullmatch(r"_cmd_+b__-\w+-list1-\w+\.csv", file.name)
    assert {cell for cell in saved(file).to_numpy().flat if cell[0] in "=+-@"} == {"-1"}
    answers = tt.read_answers(file.parent)
    assert answers[roles[:3]].to_numpy().tolist() == questions[roles[:3]].to_numpy().tolist()
    assert list(answers[roles[3]]) == chosen


def test_a_held_key_or_a_double_click_gives_one_answer_and_its_time(web, tmp_path):
    small_site(tmp_path / "site", count=4)
    page = web.computer()
    begin(page, f"{SITE}?list=1&participant=p")
    shows(page, "Reference")
    page.wait_for_timeout(300)
    for _ in range(3):
        page.keyboard.down("ArrowLeft")
        shows(page, "Reference")
    page.keyboard.press("Control+j")
    shows(page, "2 of 4")
    page.locator("button.card").last.dblclick(delay=50)
    shows(page, "3 of 4")
    answer(page, 2)
    rows = saved(download(page, tmp_path))
    assert list(rows["choice"][:2]) == [rows["left"][0], rows["right"][1]]
    assert 300 <= int(rows["rt_ms"][0]) > int(rows["rt_ms"][3])


@pytest.mark.parametrize("query", ROLES)
def test_a_phone_needs_no_scrolling_and_a_double_tap_gives_one_answer(web, tmp_path, query):
    images = patches(tmp_path / "images", [(40 * at, 0) for at in range(5)])
    small_site(tmp_path / "site", query=query, images=images)
    page = web.computer(375, 560, has_touch=True, is_mobile=True)
    begin(page, f"{SITE}?list=1&participant=p")
    page.locator(".card").first.wait_for()
    for width, height in ((667, 320), (375, 560)):
        page.set_viewport_size({"width": width, "height": height})
        size = page.evaluate("['scrollWidth', 'scrollHeight'].map((key) => document.body[key])")
        assert size == [width, height]
        box = page.locator(".card").last.bounding_box()
        assert box["width"] == pytest.approx(box["height"], abs=1)
        assert box["width"] > 130
    assert not any(word in page.inner_html("#task") for word in (*WORDS[1:], "patch", "random"))
    page.evaluate("SETTINGS.pauseMs = 60_000")  # Even a busy machine taps twice within it.
    for _ in range(2):
        page.touchscreen.tap(box["x"] + 50, box["y"] + 50)
    shows(page, "2 of 3")
    assert page.locator(".card").count() == 0


def test_a_failed_upload_can_be_repeated_and_is_stored_once(web, tmp_path):
    link = "https://example.org/complete?cc=A&b"
    small_site(tmp_path / "site", datapipe=EXPERIMENT, completionLink=link)
    refusals = [(400, "DATA_COLLECTION_NOT_ACTIVE"), (400, "SESSION_LIMIT_REACHED")]
    refusals += [(500, "DATA_PERSIST_ERROR")]
    page = web.computer()
    for exists, faults in (("FILE_EXISTS", refusals), ("OSF_FILE_EXISTS", [])):
        web.pipe.exists, web.pipe.faults = exists, [*faults, "lost"]
        begin(page, f"{SITE}?participant={exists}")
        answer(page, 3)
        for _, code in faults:
            shows(page, f"{code} (<b>Refused</b>)")
            assert page.get_by_role("link").count() == 0
            press(page, "Try again")
        shows(page, "DataPipe could not be reached.")
        page.reload()
        shows(page, "Your answers have been saved.")
    web.unreachable = "unpkg.com"
    page.reload()
    expect(page.get_by_role("link", name="Complete the study")).to_have_attribute("href", link)
    assert (len(web.pipe.files), web.pipe.uploads) == (2, 7)
    copy = download(page, tmp_path, "Download a copy")
    assert copy.read_text() == web.pipe.files[copy.name]
    assert list(saved(copy)["position"]) == ["1", "2", "3"]


def test_without_a_list_a_participant_gets_the_same_one_on_any_computer(web, tmp_path):
    small_site(tmp_path / "site", lists=50, consent="", datapipe=EXPERIMENT)
    loaded = []
    for names in ("pq", "p"):
        page = web.computer()
        for name in names:
            web.requests.clear()
            page.goto(f"{SITE}?participant={name}")
            shows(page, "There are 3 questions.")
            loaded += [url for url in web.requests if "/lists/" in url]
    assert len(loaded) == 3
    assert loaded[0] == loaded[2] != loaded[1]


def test_visitors_tabs_and_batches_in_one_browser_do_not_mix(web, tmp_path):
    small_site(tmp_path / "site", count=4)
    shutil.copytree(tmp_path / "site", tmp_path / "copy")
    page, unfilled = web.computer(), f"{SITE}?PROLIFIC_PID={quote('{{%PROLIFIC_PID%}}')}"
    begin(page, unfilled)
    answer(page, 3)
    page.goto(unfilled)
    press(page, "I am a new participant", "I agree", "Start")
    answer(page, 1)

    tab = page.context.new_page()
    tab.goto(f"{SITE}index.html")
    press(tab, "Continue that visit", "Continue")
    answer(tab, 2)
    with page.expect_navigation():
        page.keyboard.press("f")
    press(page, "Continue that visit")
    shows(page, "You have answered 3 of 4 questions.")

    page.goto(f"{HOST}/copy/")
    shows(page, "I agree")
    small_site(tmp_path / "site", count=5)
    page.goto(SITE)
    shows(page, "I agree")


def test_declining_stores_and_sends_nothing(web, tmp_path):
    small_site(tmp_path / "site", datapipe=EXPERIMENT, text={"decline": "Nein"})
    page = web.computer()
    page.goto(f"{SITE}?participant=p")
    shows(page, "Placeholder")
    press(page, "Nein")
    shows(page, "No answers were recorded.")
    assert page.evaluate("localStorage.length") == 0
    assert not [url for url in web.requests if "/api/" in url]


def test_the_page_works_from_disk_and_without_storage(web, tmp_path):
    images = patches(tmp_path / "images", [(40 * at, 0) for at in range(5)])
    small_site(tmp_path / "site", images=images)
    page = web.computer()
    page.add_init_script(
        "Object.defineProperty(window, 'localStorage', { get: () => null.denied })"
    )
    begin(page, f"{(tmp_path / 'site' / 'index.html').as_uri()}?list=02")
    for _ in range(3):
        page.locator("button.card").first.dispatch_event("click")
    rows = saved(download(page, tmp_path))
    assert (list(rows["list"]), list(rows["choice"])) == (["2"] * 3, list(rows["left"]))


def test_whatever_cannot_be_loaded_is_named_and_costs_no_answer(web, tmp_path):
    site = tmp_path / "site"
    images = patches(tmp_path / "images", [(40 * at, 0) for at in range(5)])
    small_site(site, images=images)
    page, link = web.computer(), f"{SITE}?list=1&participant=p"
    for wrong in ("3", "<i>1"):
        page.goto(f"{SITE}?list={quote(wrong)}")
        shows(page, f"asks for list {wrong}, but the study has lists 1 to 2")

    genuine, web.jspsych = web.jspsych, web.jspsych + b" "
    page.goto(link)
    shows(page, "The jsPsych library could not be loaded")
    web.jspsych, web.unreachable = genuine, "/lists/"
    press(page, "Try again", "I agree")
    shows(page, "(lists/1.js) could not be loaded")

    (web.unreachable,) = publish_images(images[:1], tmp_path / "first")  # In the second question.
    press(page, "Try again", "Start")
    answer(page, 1)
    shows(page, f"({web.unreachable}) could not be loaded")
    web.unreachable = None
    press(page, "Try again")
    shows(page, "You have answered 1 of 3 questions.")

    shutil.copy(site / "lists" / "1.js", tmp_path)
    small_site(site, count=4)
    shutil.copy(tmp_path / "1.js", site / "lists")
    page.goto(link)
    press(page, "I agree")
    shows(page, "(lists/1.js) could not be loaded")

    (site / "settings.js").write_text("window.SETTINGS = { title: 'it's' };")
    page.goto(link)
    shows(page, "settings.js is missing or has a mistake")
    assert [fault.name for fault in web.faults] == ["SyntaxError"]
    web.faults.clear()


def test_writing_again_keeps_the_users_files_and_removes_the_old_batch(tmp_path):
    site = tmp_path / "site"
    images = patches(tmp_path / "images", [(40 * at, 0) for at in range(5)])
    small_site(site, lists=3, images=images, title="Edited")
    (site / "stimuli" / "example.png").touch()
    small_site(site, query="odd_one_out", lists=2)
    assert "Edited" in (site / "settings.js").read_text()
    left = [path.name for folder in ("lists", "stimuli") for path in (site / folder).iterdir()]
    assert sorted(left) == ["1.js", "2.js", "example.png"]


def published(tmp_path, image, name, **options):
    image.save(tmp_path / name, **options)
    (copy,) = publish_images([tmp_path / name], tmp_path / "stimuli")
    return (tmp_path / "stimuli" / copy).read_bytes()


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
def test_a_published_photograph_is_upright_small_and_without_metadata(tmp_path, suffix):
    photograph = Image.new("RGB", (900, 300), "blue")
    photograph.paste("red", (0, 0, 450, 300))
    exif, notes = Image.Exif(), PngInfo()
    exif[0x0112], exif[0x010E] = 6, "secret"  # The orientation and the description.
    exif.get_ifd(0x8825)[18] = "secret"  # Among the GPS data.
    notes.add_text("Title", "secret")
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    metadata = {"exif": exif, "pnginfo": notes, "comment": "secret", "xmp": b"secret"}
    content = published(tmp_path, photograph, f"a.{suffix}", icc_profile=profile, **metadata)
    copy = Image.open(io.BytesIO(content))
    assert (b"secret" in content, len(copy.getexif())) == (False, 0)
    assert (copy.size, copy.info["icc_profile"]) == ((LARGEST_SIDE // 3, LARGEST_SIDE), profile)
    assert copy.getpixel((100, 100)) == pytest.approx((255, 0, 0), abs=4)


@pytest.mark.parametrize(
    ("image", "options", "pixel"),
    [
        (Image.new("RGBA", (4, 4), (1, 2, 3, 4)), {}, (1, 2, 3, 4)),
        (Image.new("P", (4, 4), (1, 2, 3)), {"transparency": 0}, (1, 2, 3, 0)),
        (Image.new("I;16", (4, 4), 257 * 100), {}, (100, 100, 100, 255)),
        (Image.new("I;16", (4, 4), 257), {"transparency": 257}, (1, 1, 1, 0)),
        (Image.new("1", (4, 4), 1), {}, (255, 255, 255, 255)),
    ],
)
def test_a_published_png_keeps_its_pixels_and_gamma(tmp_path, image, options, pixel):
    gamma = PngInfo()
    gamma.add(b"gAMA", (80_000).to_bytes(4))
    copy = Image.open(io.BytesIO(published(tmp_path, image, "a.png", pnginfo=gamma, **options)))
    assert (copy.size, copy.info["gamma"]) == ((4, 4), 0.8)
    assert copy.convert("RGBA").getpixel((0, 0)) == pixel
