import { element, keyed, number, withUnits } from "../dom.js";
import { addAxes, blankLayout, label, nothing, plain, shortened } from "../frame.js";
import { View } from "../view.js";

const MOST_LEADS_WITH_FIGURES = 13;
const FULL_COLOUR_GAIN = 0.3;
const ROW = 26;

export function draw(view) {
  const metrics = Object.keys(view.data.cards);
  const options = metrics.map((id) => ({ id, title: view.subject.scores[id].title }));
  const metric = view.pick("metric", "Score", options).id;
  const blocks = view.page.subjects
    .filter(({ sections }) => sections.scorecard && metric in sections.scorecard.data.cards)
    .map((subject) => blockOf(new View(view.page, subject, view.section), metric, view))
    .filter(({ lines }) => lines.length);
  if (!blocks.length) return nothing();
  return {
    node: () => cards(blocks),
    plot: (width) => picture(view.colours, blocks, width),
    rows: () => blocks.flatMap((block) => rowsOf(block, metric)),
  };
}

function blockOf(view, metric, asked) {
  const { subject, data } = view;
  const scores = subject.scores[metric];
  const event = scores.events.includes("") ? "" : view.event;
  const card = data.cards[metric];
  const leads = [...subject.leads.keys()].slice(0, subject.leads.length === 2 ? 1 : undefined);
  const reference = view.everyModel.filter(({ name }) => name === data.reference);
  const lines = [...reference, ...view.models.filter((model) => !reference.includes(model))].map(
    (model) => {
      const position = card && model.name !== data.reference ? card.events.indexOf(event) : -1;
      const cells = leads.map((lead) => {
        const cell = { lead: subject.leads[lead], value: view.score(metric, event, model, lead).y };
        if (position < 0) return cell;
        const [gain, difference, low, high, clear] = card.at.at(
          null,
          position,
          model.index,
          view.region,
          lead,
        );
        return { ...cell, gain, difference, low, high, clear: clear === 1 };
      });
      return { model, cells };
    },
  );
  const region = subject.regions[view.region];
  const details = [
    withUnits(scores.title, scores.units),
    event && subject.events[view.eventIndex].title,
    region.id !== asked.subject.regions[asked.region].id && region.title,
  ];
  const dense = leads.length > MOST_LEADS_WITH_FIGURES;
  return { subject, event, region, lines, dense, detail: details.filter(Boolean).join(", ") };
}

function textOf({ value, gain, clear }, dense) {
  if (gain === undefined) return dense ? "·" : number(value);
  if (Number.isNaN(gain)) return "–";
  const mark = gain > 0 ? "▲" : "▼";
  if (dense) return clear ? mark : "·";
  const size = Math.abs(100 * gain);
  const figure = Number.isFinite(size) ? `${size.toFixed(size < 10 ? 1 : 0)}%` : "∞";
  return clear ? `${mark} ${figure}` : `${gain > 0 ? "△ " : gain < 0 ? "▽ " : ""}${figure}`;
}

function hoverOf({ lead, value, difference, low, high, clear }) {
  const own = `${lead.title}: ${number(value, 4)}`;
  if (!Number.isFinite(difference)) return own;
  const interval = Number.isFinite(low)
    ? `95% interval ${number(low)} to ${number(high)}`
    : "no interval";
  return `${own}\nDifference ${number(difference)} (${interval})\n${clear ? "Beyond noise" : "Could be noise"}`;
}

function depthOf({ gain }) {
  return 0.16 + 0.46 * Math.min(Math.abs(gain) / FULL_COLOUR_GAIN, 1);
}

function headOf({ lead }, i, { dense }) {
  if (lead.id === "all") return "All";
  return dense ? (i % 4 === 3 ? lead.id : "") : lead.title;
}

function cellOf(cell, dense) {
  const className = cell.gain === undefined ? "own" : cell.clear ? "marked" : "";
  const side = `var(--${cell.gain > 0 ? "better" : "worse"})`;
  const style = cell.clear ? { "--side": side, "--depth": `${100 * depthOf(cell)}%` } : {};
  return element("td", { className, style, title: hoverOf(cell) }, textOf(cell, dense));
}

function cards(blocks) {
  const tables = blocks.map((block) => {
    const { subject, detail, lines, dense } = block;
    const heads = lines[0].cells.map((cell, i) =>
      element("th", { scope: "col" }, headOf(cell, i, block)),
    );
    const rows = lines.map(({ model, cells }) => {
      const name = element("th", { scope: "row" }, ...keyed(model));
      return element("tr", {}, name, ...cells.map((cell) => cellOf(cell, dense)));
    });
    const corner = element("th", {}, dense ? "Lead (hours)" : "");
    const table = element(
      "table",
      { className: dense ? "card dense" : "card" },
      element("thead", {}, element("tr", {}, corner, ...heads)),
      element("tbody", {}, ...rows),
    );
    const title = element("h3", {}, `${subject.title} `, element("small", {}, detail));
    const frame = { className: "scroll", tabIndex: 0, role: "group", ariaLabel: subject.title };
    return element("div", frame, title, table);
  });
  const columns = Math.max(...blocks.map(({ lines }) => lines[0].cells.length));
  return element(
    "div",
    { className: "cards", style: { "--card": `${170 + 72 * columns}px` } },
    ...tables,
  );
}

/** The same table, as Plotly draws it for download. */
function picture(colours, blocks, width) {
  const heights = blocks.map(({ lines }) => ROW * (lines.length + 2.6));
  const layout = blankLayout(
    colours,
    width,
    heights.reduce((a, b) => a + b),
  );
  let top = 0;
  const data = blocks.map((block, i) => {
    const { subject, detail, lines, dense } = block;
    const key =
      lines.length > 1 ? " · ▲ better or ▼ worse than the top row; unshaded could be noise" : "";
    const title = `<b>${plain(subject.title)}</b>  ${plain(detail)}${key}`;
    layout.annotations.push(
      label(title, 0, 1 - top / layout.height, { size: 13.5, color: colours.ink }),
    );
    const box = {
      left: 220,
      right: width,
      top: top + 1.8 * ROW,
      bottom: top + heights[i] - 0.8 * ROW,
    };
    top += heights[i];
    const axis = (names) => ({
      tickvals: [...names.keys()],
      ticktext: names,
      ticks: "",
      showgrid: false,
      zeroline: false,
    });
    const x = { ...axis(lines[0].cells.map((cell, j) => headOf(cell, j, block))), side: "top" };
    const y = {
      ...axis(lines.map(({ model }) => plain(shortened(model.name, 210)))),
      autorange: "reversed",
    };
    const each = (read) => lines.map(({ cells }) => cells.map(read));
    return {
      ...addAxes(layout, i, box, x, y),
      ...{ type: "heatmap", zmin: -1, zmax: 1, showscale: false, xgap: 2, ygap: 2 },
      z: each((cell) => (cell.clear ? Math.sign(cell.gain) * depthOf(cell) : 0)),
      text: each((cell) => textOf(cell, dense)),
      texttemplate: "%{text}",
      textfont: { color: colours.ink, size: 12 },
      colorscale: [
        [0, "#e0763a"],
        [0.5, colours.paper],
        [1, "#3f8fd0"],
      ],
    };
  });
  return { data, layout };
}

function rowsOf({ subject, event, region, lines }, metric) {
  const keys = { variable: subject.id, region: region.id, metric, event };
  return lines.flatMap(({ model, cells }) =>
    cells.map(({ lead, clear, ...numbers }) => ({
      model: model.name,
      ...keys,
      lead_hours: lead.id,
      ...numbers,
      beyond_noise: clear,
    })),
  );
}
