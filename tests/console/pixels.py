"""What the page's canvases show."""

from support import until

# The light theme's.
HERO, ROAD, COLLISION = (0xE0, 0x61, 0x0E), (0xC2, 0xC8, 0xCF), (0xD9, 0x26, 0x30)
FIND = """(canvas, colour) => {
  const { width, height } = canvas;
  if (!width || !height) return null;
  const { data } = canvas.getContext("2d").getImageData(0, 0, width, height);
  let [count, x, y] = [0, 0, 0];
  for (let at = 0; at < data.length; at += 4) {
    if (colour.some((part, index) => data[at + index] !== part)) continue;
    [count, x, y] = [count + 1, x + ((at / 4) % width), y + Math.floor(at / 4 / width)];
  }
  return count ? { count, x: x / count - width / 2, y: y / count - height / 2 } : null;
}"""


def on_map(page, colour, holds=lambda _: True):
    """Waits for pixels of a colour, and gives their count and their middle from the map's."""

    def look():
        found = page.locator(".map > canvas").evaluate(FIND, list(colour))
        return found if found and holds(found) else None

    return until(f"the map has the colour {colour} as wanted", look)


def is_centred(found):
    return abs(found["x"]) < 4 and abs(found["y"]) < 4


def content(canvas):
    return canvas.evaluate("canvas => canvas.toDataURL()")
