// Save a figure with its heading and key, or its numbers.

import { element } from "./dom.js";
import { label, plain } from "./frame.js";

const WIDTH = 1040;
const PAD = 24;
const LINE = 20;

function cell(value) {
  if (typeof value === "number")
    return Number.isNaN(value) ? "" : String(Number(value.toPrecision(5)));
  // A spreadsheet would run text that starts like a formula.
  const text = String(value ?? "").replace(/^(?=[=+\-@\t\r])/, "'");
  return /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function csv(rows) {
  const columns = [...new Set(rows.flatMap(Object.keys))];
  const lines = [columns, ...rows.map((row) => columns.map((column) => row[column]))];
  return `\ufeff${lines.map((line) => line.map(cell).join(",")).join("\n")}\n`;
}

/** Join pieces into lines of at most `width` characters. */
function wrap(pieces, width) {
  const lines = [];
  let used = width;
  for (const { text, length } of pieces) {
    if (used + length > width) {
      lines.push("");
      used = 0;
    }
    lines[lines.length - 1] += text;
    used += length;
  }
  return lines;
}

function captioned(section) {
  const { figure, page } = section;
  const { data, layout } = figure.plot(WIDTH);
  const words = section.part("heading").textContent.split(" ");
  const heading = words.map((word) => ({ text: `${plain(word)} `, length: word.length + 1 }));
  const key = (figure.legend ?? []).map(({ name, colour, glyph }) => ({
    text: `<span style="color:${colour}">${glyph}</span> ${plain(name)}\u2003`,
    length: name.length + 5,
  }));
  const lines = [
    ...wrap(heading, 95).map((text) => [`<b>${text}</b>`, 17, page.colours.ink]),
    [plain(section.part("context").textContent), 13, page.colours.muted],
    ...wrap(key, 135).map((text) => [text, 13, page.colours.ink]),
  ];
  const top = PAD + LINE * (lines.length + 1);
  const captions = lines.map(([text, size, color], i) => ({
    ...label(text, 0, 1, { size, color }),
    yshift: top - PAD - LINE * i + (size > 13 ? 4 : 0),
  }));
  Object.assign(layout, {
    width: WIDTH + 2 * PAD,
    height: layout.height + top + PAD,
    margin: { l: PAD, r: PAD, t: top, b: PAD, autoexpand: false },
    paper_bgcolor: page.colours.paper,
    annotations: [...layout.annotations, ...captions],
  });
  return { data, layout };
}

export async function download(format, section) {
  let href;
  if (format === "csv") {
    const about = section.part("context").textContent;
    const rows = section.figure.rows().map((row) => ({ ...row, about }));
    href = URL.createObjectURL(new Blob([csv(rows)], { type: "text/csv" }));
  } else {
    const figure = captioned(section);
    const { width, height } = figure.layout;
    href = await Plotly.toImage(figure, { format, width, height, scale: format === "png" ? 2 : 1 });
  }
  element("a", { href, download: `tailcast-${section.section.name}.${format}` }).click();
}
