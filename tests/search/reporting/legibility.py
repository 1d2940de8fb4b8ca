"""What makes a drawn figure hard to read."""

from itertools import combinations, permutations
from unittest.mock import patch

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.offsetbox import AnnotationBbox
from matplotlib.text import Text


def drawn_texts(figure):
    """Draw a figure. Return the (text, size, box) of each text and image that it shows."""
    canvas, found = FigureCanvasAgg(figure), {}
    figure.set_dpi(200)
    figure.draw_without_rendering()  # This lays it out, so that only the final texts are recorded.
    figure.set_layout_engine("none")
    renderer, draw = canvas.get_renderer(), Text.draw

    def recording(text, renderer):
        draw(text, renderer)
        if text.get_visible() and text.get_text().strip():
            found[text] = text.get_text(), text.get_fontsize(), text.get_window_extent(renderer)

    with patch.object(Text, "draw", recording):
        figure.draw(renderer)
    images = [each for each in figure.findobj(AnnotationBbox) if each.get_visible()]
    return [*found.values(), *(("image", 9, each.get_window_extent(renderer)) for each in images)]


def faults(figure):
    """List each text that is under 6 points, is cut off, or overlaps another text or panel."""
    texts = [(text, size, box.padded(-1.5)) for text, size, box in drawn_texts(figure)]
    found = [f"small: {text}" for text, size, _ in texts if size < 6]
    found += [f"cut off: {text}" for text, _, box in texts if not _within(box, figure.bbox)]
    found += [f"{a[0]} on {b[0]}" for a, b in combinations(texts, 2) if a[2].overlaps(b[2])]
    for axes, other in permutations(figure.axes, 2):
        parts = [axes.xaxis, axes.yaxis, axes.get_legend(), *axes.child_axes]
        boxes = [each.get_tightbbox() for each in parts if each]
        if any(box and box.overlaps(other.bbox) for box in boxes):
            found.append(f"{axes.get_title('left')} reaches into {other.get_title('left')}")
    return found


def _within(box, outer):
    return (box.min >= outer.min).all() and (box.max <= outer.max).all()
