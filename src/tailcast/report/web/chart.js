// Panels of lines with bands, of bars, or of dots with whiskers.
//
// A panel is {title, x, y, series} or {title, x, dots}, or a map as in map.js; `span` widens it.
// An axis is {title, ideal, log, zero, range,
// ticks, labels, hours, date}; `date` may hold Plotly's tick settings.
// A series is {model, x, y, low, high}, with `dash` and `note` for a
// companion line, `bars`, or `bare` for no markers. A dot is {model, y, low, high}.

import { number } from "./dom.js";
import { addAxes, blankLayout, gridOf, label, nothing, plain, shortened } from "./frame.js";
import { addBar, addMap, mapRows } from "./map.js";

const GAP = 34;
const LEAST_LEFT = 46;
const BELOW = 58;
const MOST_MARKERS = 16;
const EVERY_DIGIT = { maximumFractionDigits: 6 };

const finite = (value) => (Number.isFinite(value) ? value : null);

export function chart(view, given, options = {}) {
  const panels = given
    .map(withValues)
    .filter((panel) => (panel.series ?? panel.dots ?? panel.values).length);
  if (!panels.length) return nothing();
  const lines = panels.flatMap((panel) => panel.series ?? []);
  const notes = new Set(lines.filter(({ dash }) => dash).map(({ note }) => note));
  const legend = [
    ...new Map(lines.map(({ model }) => [model.name, model])).values(),
    ...[...notes].map((name) => ({ name, colour: view.colours.muted, glyph: "┈┈" })),
  ];
  return {
    legend,
    plot: (width) => plot(view.colours, panels, options, width),
    rows: () => panels.flatMap(rowsOf),
  };
}

function withValues(panel) {
  if (panel.places) return panel;
  if (panel.dots) return { ...panel, dots: panel.dots.filter(({ y }) => !Number.isNaN(y)) };
  return {
    ...panel,
    series: panel.series.filter(({ y }) => y.some((value) => !Number.isNaN(value))),
  };
}

function rowsOf(panel) {
  if (panel.places) return mapRows(panel);
  const { title = "", x, y, series, dots } = panel;
  if (dots) {
    const row = (d) => ({ value: d.y, low: d.low, high: d.high });
    return dots.map((d) => ({ panel: title, quantity: x.title, model: d.model.name, ...row(d) }));
  }
  return series.flatMap((own) =>
    own.y.map((value, i) => ({
      panel: title,
      quantity: own.note ? `${y.title}, ${own.note}` : y.title,
      model: own.model.name,
      axis: x.title,
      position: x.labels ? x.labels[own.x[i]] : own.x[i],
      value,
      low: own.low?.[i],
      high: own.high?.[i],
    })),
  );
}

function plot(colours, panels, { narrowest = 320, height = 250, shared, square }, width) {
  const { rows, columns } = gridOf(panels.length, width, narrowest);
  const spans = panels.map(({ span }) => (rows === 1 && span) || 1);
  const sum = (list) => list.reduce((a, b) => a + b, 0);
  const unit = (width + GAP) / (rows === 1 ? sum(spans) : columns);
  const above = panels.some(({ title }) => title) ? 48 : 28;
  const tall =
    panels.length === 1 && width > 600 ? height * 1.3 : width > 600 ? height : height * 0.8;
  const needed = panels.map(({ dots }) => (dots ? 34 * dots.length + 20 : tall));
  const cellHeight = Math.max(...needed) + above + BELOW;
  const layout = { ...blankLayout(colours, width, rows * cellHeight - 10), hovermode: "closest" };
  Object.assign(layout, { bargap: 0.12, hoverdistance: 60 });
  const data = panels.flatMap((panel, i) => {
    const cellWidth = Math.min(unit * spans[i] - GAP, square ? 440 : width);
    const left = unit * sum(spans.slice(i - (i % columns), i));
    const top = Math.floor(i / columns) * cellHeight;
    const box = {
      left,
      right: left + cellWidth - 8,
      top: top + above,
      bottom: top + cellHeight - BELOW,
    };
    const titles = [
      panel.title && [
        `<b>${plain(shortened(panel.title, cellWidth * 0.92))}</b>`,
        13.5,
        colours.ink,
      ],
      panel.y && [plain(shortened(panel.y.title, cellWidth * 1.15)), 12, colours.muted],
    ];
    for (const [line, [text, size, color]] of titles.filter(Boolean).entries()) {
      const y = 1 - (top + 19 * line) / layout.height;
      layout.annotations.push(label(text, left / width, y, { size, color }));
    }
    if (panel.places) {
      const bar = addBar(
        colours,
        layout,
        i,
        { ...box, left: left + 1, top: box.bottom - 6 },
        panel.scale,
      );
      return addMap(
        colours,
        layout,
        i,
        { ...box, left: left + 1, top: top + 24, bottom: box.bottom - 6 },
        panel,
        bar,
      );
    }
    if (panel.dots) return dotPanel(colours, layout, i, box, panel);
    const peers = shared ? panels.filter(({ y }) => y?.title === panel.y.title) : [panel];
    const range =
      panel.y.range ??
      rangeOf(
        peers.flatMap(({ series }) => series),
        panel.y,
      );
    return linePanel(colours, layout, i, box, { ...panel, y: { ...panel.y, range } });
  });
  return { data, layout };
}

/** Room for every value, and for the bands as far as they do not flatten the lines. */
function rangeOf(series, { ideal, log, zero }, slack = 1) {
  const scaled = (lists) =>
    lists
      .flat()
      .map((v) => (log ? Math.log10(v) : v))
      .filter(Number.isFinite);
  const ends = (values) => [
    values.reduce((a, b) => Math.min(a, b), Infinity),
    values.reduce((a, b) => Math.max(a, b), -Infinity),
  ];
  const values = scaled([...series.map(({ y }) => y), ideal ?? [], zero ? 0 : []]);
  const [least, most] = ends(values);
  const [low, high] = ends([
    ...values,
    ...scaled(series.flatMap((s) => [s.low ?? [], s.high ?? []])),
  ]);
  const reach = Math.max(most - least, log ? 0.5 : Math.abs(most) / 2) || 1;
  const [bottom, top] = [
    Math.max(low, least - slack * reach),
    Math.min(high, most + slack * reach),
  ];
  const pad = (top - bottom || reach) * 0.05;
  const range = [zero && bottom === 0 ? 0 : bottom - pad, top + pad];
  return log ? range.map((power) => 10 ** power) : range;
}

function ticksOf({ labels, hours, ticks, log, range, date }, pixels) {
  if (date) return { nticks: Math.round(pixels / 75), tickangle: 0, ...date };
  if (labels)
    return {
      tickvals: labels.map((_, i) => i),
      ticktext: labels.map(plain),
      tickangle:
        pixels / labels.length < 6.3 * Math.max(...labels.map(({ length }) => length)) ? -45 : 0,
    };
  if (ticks) return { tickvals: ticks, ticktext: ticks.map(String), tickangle: 0 };
  if (hours) {
    if (hours.length <= pixels / 50) return { tickvals: hours };
    const step = [1, 3, 6, 12, 24, 48, 120, 240].find(
      (s) => (hours.at(-1) - hours[0]) / s <= pixels / 50,
    );
    return step ? { tick0: 0, dtick: step } : {};
  }
  if (!log) return { nticks: Math.round(pixels / 50) + 3 };
  return range ? logTicks(range, pixels) : {};
}

/** At 1, 2 and 5 times each power of ten; where those would crowd, at powers alone. */
function logTicks([low, high], pixels) {
  const first = Math.floor(Math.log10(low));
  const powers = Array.from({ length: Math.log10(high) - first + 1 }, (_, i) => first + i);
  const within = (steps) =>
    powers
      .flatMap((power) => steps.map((step) => Number(`${step}e${power}`)))
      .filter((tick) => tick >= low && tick <= high);
  const room = pixels / 26;
  const tickvals = within([1, 2, 5]).length <= room ? within([1, 2, 5]) : within([1]);
  if (tickvals.length < 2) return {};
  if (tickvals.length > room || low < 1e-4 || high > 1e5)
    return { dtick: Math.ceil(powers.length / room) };
  return { tickvals, ticktext: tickvals.map((tick) => tick.toLocaleString("en", EVERY_DIGIT)) };
}

/** Room for the tick labels of a vertical axis. */
function leftOf({ range = [] }) {
  const longest = Math.max(0, ...range.map((end) => number(end, 1).length));
  return Math.max(LEAST_LEFT, 7 * Math.min(longest, 9) + 10);
}

function axisOf(colours, axis, pixels) {
  const range = axis.range?.map((end) => (axis.log ? Math.log10(end) : end));
  return {
    type: axis.date ? "date" : axis.log ? "log" : "linear",
    ...(range && { range }),
    ...ticksOf(axis, pixels),
    exponentformat: axis.log ? "power" : "SI",
    minexponent: axis.log ? 3 : 6,
    ticklabeloverflow: "allow", // Measuring each label is a fifth of the time to draw.
    separatethousands: true,
    gridcolor: colours.rule,
    zeroline: false,
  };
}

function horizontal(colours, axis, pixels) {
  const title = {
    text: plain(shortened(axis.title, pixels * 1.25)),
    standoff: 8,
    font: { size: 12 },
  };
  if (axis.date) title.standoff = 0;
  const line = {
    showline: true,
    linecolor: colours.muted,
    ticks: "outside",
    tickcolor: colours.muted,
  };
  return { ...axisOf(colours, axis, pixels), ...line, title, showgrid: false, ticklen: 4 };
}

function guide(colours, { xaxis, yaxis }, line) {
  const style = { color: colours.muted, width: 1 };
  return { type: "line", layer: "below", xref: xaxis, yref: yaxis, line: style, ...line };
}

function reading({ y, low, high }, digits) {
  const band = Number.isFinite(low) ? ` (${number(low, digits)} to ${number(high, digits)})` : "";
  return number(y, digits) + band;
}

function linePanel(colours, layout, position, outer, panel) {
  const box = { ...outer, left: outer.left + leftOf(panel.y) };
  const x = horizontal(colours, panel.x, box.right - box.left);
  const y = { ...axisOf(colours, panel.y, box.bottom - box.top), ticklabelstandoff: 5 };
  const axes = addAxes(layout, position, box, x, y);
  const { ideal } = panel.y;
  if (ideal !== undefined) {
    layout.shapes.push(
      guide(colours, axes, { xref: `${axes.xaxis} domain`, x0: 0, x1: 1, y0: ideal, y1: ideal }),
    );
  }
  if (panel.diagonal) layout.shapes.push(guide(colours, axes, { x0: 0, x1: 1, y0: 0, y1: 1 }));
  const opacity = Math.min(0.16, 0.55 / panel.series.length);
  const bands = panel.series.map((series) => band(series, opacity));
  const lines = panel.series.map((series) => line(series, panel));
  const beyond = panel.x.hours ? panel.series.map((series) => unbounded(series, panel.y)) : [];
  return [...bands, ...lines, ...beyond].filter(Boolean).map((trace) => ({ ...trace, ...axes }));
}

/** Infinite values, marked at the top edge. */
function unbounded({ x, y, model }, { range }) {
  const at = x.filter((_, i) => y[i] === Number.POSITIVE_INFINITY);
  if (!at.length) return null;
  const font = { color: model.colour, size: 17 };
  const hover = { hovertext: `<b>${plain(model.name)}</b><br>unbounded`, hoverinfo: "text" };
  return {
    x: at,
    y: at.map(() => range[1]),
    mode: "text",
    text: "∞",
    textfont: font,
    cliponaxis: false,
    ...hover,
  };
}

/** One outline for each unbroken run of intervals. */
function band({ x, y, low, high, model, dash }, opacity) {
  if (!low || dash) return null;
  const runs = [[]];
  for (const i of y.keys()) {
    if (Number.isFinite(low[i]) && Number.isFinite(high[i])) runs.at(-1).push(i);
    else runs.push([]);
  }
  const outline = (lower, upper) =>
    runs
      .filter((run) => run.length > 1)
      .flatMap((run) => [
        ...run.map((i) => lower[i]),
        ...[...run].reverse().map((i) => upper[i]),
        null,
      ]);
  const fill = { fill: "toself", fillcolor: model.colour, opacity, hoverinfo: "skip" };
  return { x: outline(x, x), y: outline(low, high), mode: "lines", line: { width: 0 }, ...fill };
}

function line(series, panel) {
  const { model, x, y, dash, note } = series;
  const name = plain(shortened(model.name, 260)) + (note ? `, ${plain(note)}` : "");
  const place = (i) =>
    panel.x.labels?.[x[i]] ?? (panel.x.date ? x[i] : Number(x[i]?.toPrecision(4)));
  const hovertext = y.map((value, i) => {
    const text = reading(
      { y: value, low: series.low?.[i], high: series.high?.[i] },
      panel.y.digits,
    );
    return `<b>${name}</b><br>${text}<br>${plain(`${panel.x.title}: ${place(i)}`)}`;
  });
  const trace = {
    x,
    y: y.map(finite),
    meta: { model: model.name, note },
    hovertext,
    hoverinfo: "text",
  };
  if (series.bars) return { ...trace, type: "bar", marker: { color: model.colour } };
  const bare = dash || series.bare || y.filter(Number.isFinite).length > MOST_MARKERS;
  return {
    ...trace,
    mode: bare ? "lines" : "lines+markers",
    line: {
      color: model.colour,
      width: series.width ?? (dash ? 1.6 : 2),
      dash: dash ? "dot" : "solid",
    },
    marker: { symbol: model.symbol, size: 6.5 },
    connectgaps: Boolean(series.joined || panel.x.hours),
  };
}

function dotPanel(colours, layout, position, outer, { dots, x: axis }) {
  const names = dots.map(({ model }) => shortened(model.name, (outer.right - outer.left) * 0.36));
  const longest = Math.max(
    ...names.map((name) => [...name].reduce((n, c) => n + (c > "\u2e7f" ? 2 : 1), 0)),
  );
  const box = { ...outer, left: outer.left + 7 * longest + 14, top: outer.top - 18 };
  const series = dots.map(({ y, low, high }) => ({ y: [y], low: [low], high: [high] }));
  const range =
    axis.range ?? (dots.some(({ y }) => Number.isFinite(y)) ? rangeOf(series, axis, 8) : undefined);
  const x = horizontal(colours, { ...axis, range }, (box.right - box.left) / 1.4);
  x.title.text = plain(shortened(axis.title, (box.right - box.left) * 1.25));
  const ticks = {
    tickvals: [...dots.keys()],
    ticktext: names.map(plain),
    tickfont: { color: colours.ink },
  };
  const y = {
    ...ticks,
    range: [dots.length - 0.5, -0.5],
    gridcolor: colours.rule,
    zeroline: false,
    ticklabelstandoff: 6,
  };
  const axes = addAxes(layout, position, box, x, y);
  if (axis.ideal !== undefined) {
    layout.shapes.push(
      guide(colours, axes, {
        yref: `${axes.yaxis} domain`,
        y0: 0,
        y1: 1,
        x0: axis.ideal,
        x1: axis.ideal,
      }),
    );
  }
  return dots.map(({ model, y: value, low, high }, i) => {
    if (!Number.isFinite(value)) {
      const where = {
        xref: `${axes.xaxis} domain`,
        yref: axes.yaxis,
        xanchor: "right",
        yanchor: "middle",
      };
      layout.annotations.push({
        ...label("unbounded →", 1, i, { color: model.colour }),
        ...where,
        bgcolor: colours.paper,
      });
    }
    const whisker = { array: [finite(high - value)], arrayminus: [finite(value - low)], width: 0 };
    return {
      ...axes,
      x: [finite(value)],
      y: [i],
      meta: { model: model.name },
      mode: "markers",
      marker: { color: model.colour, symbol: model.symbol, size: 11 },
      error_x: { ...whisker, color: model.colour, thickness: 2.5 },
      hovertext: `<b>${plain(names[i])}</b><br>${reading({ y: value, low, high }, axis.digits)}`,
      hoverinfo: "text",
    };
  });
}
