// Paints points into an image. Bokeh's own markers take a second for 50,000 points, and WebGL longer without a GPU.
import { UNSELECTED } from "colors.js";

const OPACITY = 220; // of 256

/**
 * RGBA bytes of the map's `area`, bottom row first.
 * `order` runs from the row on top to the one at the back, and `radius` is in pixels.
 */
export function rasterized({ positions, colors, selected, order }, area, size, radius) {
  const image = { pixels: new Uint8Array(4 * size[0] * size[1]).fill(255), width: size[0], height: size[1], area };
  const [behind, inFront] = [disk(radius.unselected, image.width), disk(radius.selected, image.width)];
  const { x, y } = positions;
  for (let row = 0; row < selected.length; row++) {
    if (!selected[row]) stamp(image, behind, x[row], y[row], UNSELECTED);
  }
  for (let place = order.length - 1; place >= 0; place--) {
    const row = order[place];
    if (selected[row]) stamp(image, inFront, x[row], y[row], colors[row]);
  }
  return image.pixels;
}

function stamp({ pixels, width, height, area }, { reach, offsets, opacities }, x, y, color) {
  const column = Math.floor(((x - area.left) / area.width) * width);
  const line = Math.floor(((y - area.bottom) / area.height) * height);
  if (column < reach || line < reach || column >= width - reach || line >= height - reach) return;
  for (let part = 0; part < offsets.length; part++) {
    const at = 4 * (line * width + column + offsets[part]);
    pixels[at] += (opacities[part] * ((color >>> 24) - pixels[at])) >> 8;
    pixels[at + 1] += (opacities[part] * (((color >>> 16) & 255) - pixels[at + 1])) >> 8;
    pixels[at + 2] += (opacities[part] * (((color >>> 8) & 255) - pixels[at + 2])) >> 8;
  }
}

/** The pixels of a smooth disk: their offsets from its center in an image `width` wide, and their opacities. */
function disk(radius, width) {
  const [reach, offsets, opacities] = [Math.ceil(radius), [], []];
  for (let y = -reach; y <= reach; y++) {
    for (let x = -reach; x <= reach; x++) {
      const coverage = Math.min(1, radius + 0.5 - Math.hypot(x, y));
      if (coverage < 0.15) continue;
      offsets.push(y * width + x);
      opacities.push(Math.round(OPACITY * coverage));
    }
  }
  return { reach, offsets, opacities };
}
