// What charts and maps share: a grid of panels placed in pixels, and Plotly's text.

import { element } from "./dom.js";

const CHARACTER_WIDTH = 6.9;

/** Plotly reads tags and templates in text; it shows entities as the characters they stand for. */
export function plain(text) {
  return String(text).replace(/[&<>%$]/g, (character) => `&#${character.charCodeAt(0)};`);
}

export function shortened(text, pixels) {
  const room = Math.max(Math.floor(pixels / CHARACTER_WIDTH), 4);
  const widths = [...text].map((character) => [character, character > "\u2e7f" ? 2 : 1]);
  if (widths.reduce((sum, [, width]) => sum + width, 0) <= room) return text;
  let used = 1;
  const kept = widths.filter(([, width]) => {
    used += width;
    return used <= room;
  });
  return `${kept.map(([character]) => character).join("")}…`;
}

export function label(text, x, y, font) {
  const anchor = { xref: "paper", yref: "paper", xanchor: "left", yanchor: "top", borderpad: 0 };
  return { text, x, y, font, ...anchor, align: "left", showarrow: false };
}

export function blankLayout(colours, width, height) {
  return {
    width,
    height,
    margin: { l: 0, r: 0, t: 0, b: 0, autoexpand: false },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    font: { family: colours.font, size: 12, color: colours.muted },
    hoverlabel: {
      bgcolor: colours.paper,
      bordercolor: colours.rule,
      font: { family: colours.font, size: 12.5, color: colours.ink },
    },
    showlegend: false,
    dragmode: false,
    annotations: [],
    shapes: [],
  };
}

/** Add the axes of the panel at `position`, in a box of pixels, and return what its traces need. */
export function addAxes(layout, position, box, x, y) {
  const suffix = position ? position + 1 : "";
  const within = (share) => Math.min(Math.max(share, 0), 1);
  const across = [box.left, box.right].map((pixels) => within(pixels / layout.width));
  const up = [box.bottom, box.top].map((pixels) => within(1 - pixels / layout.height));
  layout[`xaxis${suffix}`] = { ...x, domain: across, anchor: `y${suffix}`, fixedrange: true };
  layout[`yaxis${suffix}`] = { ...y, domain: up, anchor: `x${suffix}`, fixedrange: true };
  return { xaxis: `x${suffix}`, yaxis: `y${suffix}` };
}

/** The fewest rows of panels at least `narrowest` wide, filled evenly. */
export function gridOf(count, width, narrowest) {
  const most = Math.max(Math.floor(width / narrowest), 1);
  const rows = Math.ceil(count / most);
  return { rows, columns: Math.ceil(count / rows) };
}

export function nothing(text = "No model that is shown has a value here. Try other settings.") {
  return { node: () => element("p", { className: "nothing" }, text) };
}
