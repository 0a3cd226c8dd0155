import { chart } from "../chart.js";
import { capital, element, keyed, withUnits } from "../dom.js";
import { figure, heading, percent, scoreCell, table } from "../tables.js";

const YARDSTICKS = { climatology: "Climatology", perfect: "Perfect foresight" };
const TOTALS = {
  gain: "Gain over climatology",
  cost: "Imbalance cost",
  profit: "Profit",
};
const SIZES = [
  [1e9, "billions"],
  [1e6, "millions"],
  [1e3, "thousands"],
];
const COLUMNS = [
  ["imbalance_cost", "Cost", "a period"],
  ["cost_per_mwh", "Cost", "per MWh"],
  ["profit", "Profit", "in all"],
  ["gain_share", "Share kept", "of the perfect gain", percent],
  ["drawdown", "Drawdown", "at most"],
  ["expected_shortfall", "Expected shortfall", "a period"],
  ["worst_loss_share", "Worst 1%", "share of losses", percent],
  ["extreme_loss_share", "Most extreme 1%", "share of losses", percent],
];

export function draw(view) {
  const { regions, scores } = view.subject;
  // Beside a verification, the page's regions are not the desk's.
  if (view.subject !== view.page.subject) {
    view.region = regions.indexOf(view.pick("site", "Site", regions, "all"));
  }
  const columns = COLUMNS.filter(
    ([metric]) => metric in scores && (metric !== "cost_per_mwh" || view.data.volume === "MWh"),
  );
  const drawn = regions[view.region].id === "all" ? running(view) : atOneSite(view);
  return {
    ...drawn,
    finding: view.unsaid,
    below: [results(view, columns), terms(view)],
    rows: () => [...(drawn.rows?.() ?? []), ...rowsOf(view, columns)],
  };
}

export function traded(strategies) {
  return strategies.filter((strategy) => !(strategy in YARDSTICKS));
}

function running(view) {
  const { totals, times, strategies, currency } = view.data;
  const { colours, models } = view;
  const offered = Object.keys(totals).map((id) => ({ id, title: TOTALS[id] }));
  const shown = view.pick("total", "Running total", offered);
  const largest = totals[shown.id].at().reduce((most, value) => Math.max(most, Math.abs(value)), 0);
  const [size, word] = SIZES.find(([least]) => largest >= 10 * least) ?? [1, ""];
  const units = [word, currency].filter(Boolean).join(" of ");
  const line = (model, strategy, style = model) => ({
    model: style,
    x: times,
    y: totals[shown.id].at(model.index, strategies.indexOf(strategy)).map((sum) => sum / size),
    bare: true,
  });
  const yardsticks = { gain: ["perfect"], cost: ["climatology"] }[shown.id] ?? ["perfect"];
  const guides = yardsticks.map((strategy) => {
    const style = { name: YARDSTICKS[strategy], colour: colours.muted, glyph: "┈┈" };
    return { ...line(view.everyModel[0], strategy, style), dash: true };
  });
  const days = (Date.parse(times.at(-1).slice(0, 10)) - Date.parse(times[0].slice(0, 10))) / 864e5;
  const axes = {
    x: { title: "Date (UTC)", date: { tickformat: days > 300 ? "%b %Y" : "%-d %b" } },
    y: { title: withUnits(shown.title, units), ideal: 0, digits: 4 },
  };
  let panels = traded(strategies).map((strategy) => ({
    title: `${capital(strategy)} strategy`,
    series: models.map((model) => line(model, strategy)),
  }));
  if (models.length === 1) {
    // One model's strategies are best compared on one pair of axes.
    const [model] = models;
    const faint = colours.dark ? "#737981" : "#a9adb3";
    const shades = { mean: colours.ink, quantile: faint, calibrated: model.colour };
    const series = traded(strategies).map((strategy) => {
      const style = { name: `${model.name}, ${strategy}`, colour: shades[strategy], glyph: "━━" };
      return { ...line(model, strategy, style), width: strategy === "calibrated" ? 2.6 : 1.4 };
    });
    panels = [{ series }];
  }
  const whole = panels.map((own) => ({ ...own, ...axes, series: [...guides, ...own.series] }));
  const drawn = chart(view, whole, { shared: true, narrowest: 300 });
  return { ...drawn, legend: drawn.legend?.filter(({ name }) => name) };
}

/** Running totals are kept for all sites together, so one site shows where it ended. */
function atOneSite(view) {
  const title = withUnits(TOTALS.gain, view.data.currency);
  const strategies = traded(view.data.strategies);
  const dots = strategies.map((strategy) => view.dots("gain", strategy));
  const ends = [0, ...dots.flat().flatMap(({ y, low, high }) => [y, low, high])];
  const [least, most] = [Math.min, Math.max].map((end) => end(...ends.filter(Number.isFinite)));
  const pad = (most - least) / 20 || 1;
  const x = { title, ideal: 0, range: [least - pad, most + pad] };
  const panels = strategies.map((strategy, i) => ({
    title: `${capital(strategy)} strategy`,
    x,
    dots: dots[i],
  }));
  return chart(view, panels, { narrowest: 300 });
}

function results(view, columns) {
  const { strategies, currency } = view.data;
  const heads = columns.map(([, title, detail, format]) =>
    heading("col", [title], format || !currency ? detail : `${currency} ${detail}`),
  );
  const row = (model, strategy) => [
    heading("row", [YARDSTICKS[strategy] ?? capital(strategy)]),
    ...columns.map(([metric, , , format = figure]) =>
      scoreCell(view.score(metric, strategy, model), format),
    ),
  ];
  const group = (name, model, own) => [
    [heading("rowgroup", name), element("td", { colSpan: columns.length })],
    ...own.map((strategy) => row(model, strategy)),
  ];
  const groups = view.models.map((model) => group(keyed(model), model, traded(strategies)));
  const yardsticks = group(["Yardsticks"], view.everyModel[0], Object.keys(YARDSTICKS));
  return table("Results of each model and strategy", heads, ...groups, yardsticks);
}

function terms(view) {
  const items = view.data.terms.map((text) => element("li", {}, text));
  return element("ul", { className: "terms", ariaLabel: "What these figures rest on" }, ...items);
}

function rowsOf(view, columns) {
  return view.models.flatMap((model) =>
    view.data.strategies.flatMap((strategy) =>
      columns.map(([metric]) => {
        const { y: value, low, high } = view.score(metric, strategy, model);
        return { panel: "Table", quantity: metric, model: model.name, strategy, value, low, high };
      }),
    ),
  );
}
