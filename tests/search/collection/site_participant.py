"""What a scripted participant does on the task page."""

import pandas as pd

#: It runs in the page, as a round trip for each answer would be slow.
_ANSWER = """async (count) => {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const seen = (card) => {
    const image = card.querySelector("img");
    if (!image) return [card.textContent.length, 0];
    canvas.drawImage(image, 0, 0, 1, 1);
    return canvas.getImageData(0, 0, 1, 1).data;
  };
  const changed = () => new Promise((resolve) => {
    const observer = new MutationObserver(() => resolve(observer.disconnect()));
    observer.observe(document.body, { childList: true, subtree: true });
  });
  const cards = document.getElementsByClassName("card");
  for (let done = 0; done < count; done++) {
    while (!cards.length) {
      if (document.getElementById("task").hidden) throw new Error(document.body.innerText);
      await changed();
    }
    const [a, b, c] = Array.from(cards, seen);
    const apart = (one, other) => Math.hypot(one[0] - other[0], one[1] - other[1]);
    const costs = document.querySelector(".anchor")
      ? [Infinity, apart(a, b), apart(a, c)]
      : [apart(b, c), apart(a, c), apart(a, b)];
    cards[costs.indexOf(Math.min(...costs))].click();
    await changed();
  }
}"""


def answer(page, count):
    """Answer by what is on the screen: an image's red and green, or the length of a word."""
    page.evaluate(_ANSWER, count)


def press(page, *names):
    """Press buttons, without Playwright's slow wait for each to stand still."""
    for name in names:
        page.get_by_role("button", name=name, exact=True).dispatch_event("click")


def begin(page, address):
    page.goto(address)
    press(page, "I agree", "Start")


def download(page, folder, button="Download my answers"):
    with page.expect_download() as started:
        press(page, button)
    path = folder / started.value.suggested_filename
    started.value.save_as(path)
    return path


def saved(file):
    return pd.read_csv(file, dtype=str, keep_default_na=False)
