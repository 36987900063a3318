// Which part of the world the map shows. x runs to the right and y down, as in carlad's plots.

/** @typedef {[left: number, top: number, right: number, bottom: number]} Box In metres. */

/** In pixels a metre. */
const [FARTHEST, NEAREST] = [0.02, 60];

export class Camera {
  /** The middle, in metres. */
  x = 0;
  y = 0;
  /** In pixels a metre. */
  scale = 3;
  /** In pixels. */
  width = 0;
  height = 0;

  /**
   * @param {number} x
   * @param {number} y
   */
  pixel(x, y) {
    return [(x - this.x) * this.scale + this.width / 2, (y - this.y) * this.scale + this.height / 2];
  }

  /**
   * The world's point under a pixel.
   * @param {number} left
   * @param {number} top
   */
  point(left, top) {
    return [this.x + (left - this.width / 2) / this.scale, this.y + (top - this.height / 2) / this.scale];
  }

  /**
   * @param {number} x
   * @param {number} y
   * @param {number} reach In metres.
   */
  shows(x, y, reach) {
    const margin = reach * 1.5 * this.scale + 8;
    return (
      Math.abs(x - this.x) * this.scale < this.width / 2 + margin &&
      Math.abs(y - this.y) * this.scale < this.height / 2 + margin
    );
  }

  /**
   * @param {number} right In pixels.
   * @param {number} down
   */
  pan(right, down) {
    this.x += right / this.scale;
    this.y += down / this.scale;
  }

  /**
   * The point under the pixel stays where it is.
   * @param {number} factor
   */
  zoom(factor, left = this.width / 2, top = this.height / 2) {
    const [x, y] = this.point(left, top);
    this.scale = Math.min(NEAREST, Math.max(FARTHEST, this.scale * factor));
    const [movedX, movedY] = this.point(left, top);
    this.x += x - movedX;
    this.y += y - movedY;
  }

  /** @param {Box} box */
  fit([left, top, right, bottom]) {
    [this.x, this.y] = [(left + right) / 2, (top + bottom) / 2];
    const wanted =
      0.9 * Math.min(this.width / Math.max(right - left, 40), this.height / Math.max(bottom - top, 40));
    this.zoom(wanted / this.scale);
  }
}

/**
 * @param {Box[]} boxes
 * @returns {Box | undefined}
 */
export function around(boxes) {
  /** @type {(a: Box, b: Box) => Box} */
  const both = (a, b) => [
    Math.min(a[0], b[0]),
    Math.min(a[1], b[1]),
    Math.max(a[2], b[2]),
    Math.max(a[3], b[3]),
  ];
  const finite = boxes.filter((box) => box.every(Number.isFinite));
  return finite.length ? finite.reduce(both) : undefined;
}
