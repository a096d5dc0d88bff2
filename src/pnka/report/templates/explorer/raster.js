// Paints points into an image. Bokeh's own markers take a second for 50,000 points, and WebGL longer without a GPU.
import { UNSELECTED } from "colors.js";

/**
 * RGBA bytes of the map's `area`, bottom row first.
 * `order` runs from the most important row to the least, and `radius` is in pixels.
 */
export function rasterized({ positions, colors, selected, order }, area, [width, height], radius) {
  const pixels = new Uint8ClampedArray(4 * width * height).fill(255);
  const [scaleX, scaleY] = [width / area.width, height / area.height];

  function paint(isSelected, { reach, offsets, coverages }) {
    for (let place = order.length - 1; place >= 0; place--) {
      const row = order[place];
      if (selected[row] !== isSelected) continue;
      const x = Math.floor((positions.x[row] - area.left) * scaleX);
      const y = Math.floor((positions.y[row] - area.bottom) * scaleY);
      if (x < reach || y < reach || x >= width - reach || y >= height - reach) continue;
      const color = isSelected ? colors[row] : UNSELECTED;
      const [red, green, blue] = [color >>> 24, (color >>> 16) & 255, (color >>> 8) & 255];
      for (let part = 0; part < offsets.length; part++) {
        const at = 4 * (y * width + x + offsets[part]);
        pixels[at] += coverages[part] * (red - pixels[at]);
        pixels[at + 1] += coverages[part] * (green - pixels[at + 1]);
        pixels[at + 2] += coverages[part] * (blue - pixels[at + 2]);
      }
    }
  }

  paint(0, disk(radius.unselected, width));
  paint(1, disk(radius.selected, width));
  return pixels;
}

/** The pixels of a smooth disk: their offsets from its center in an image `width` wide, and how much it covers each. */
function disk(radius, width) {
  const [reach, offsets, coverages] = [Math.ceil(radius), [], []];
  for (let y = -reach; y <= reach; y++) {
    for (let x = -reach; x <= reach; x++) {
      const coverage = Math.min(1, radius + 0.5 - Math.hypot(x, y));
      if (coverage < 0.15) continue;
      offsets.push(y * width + x);
      coverages.push(0.85 * coverage);
    }
  }
  return { reach, offsets, coverages };
}
