import { chart } from "../chart.js";
import { element, keyed } from "../dom.js";
import { heading, scoreCell, table } from "../tables.js";

const EVENT = "rapid intensification";
const COUNTS = { hits: "Hits", misses: "Misses", false_alarms: "False alarms" };
const CATEGORIES = ["depression", "tropical storm", ...[1, 2, 3, 4, 5].map((n) => `category ${n}`)];
const SHOWN = [
  { id: "warnings", title: "Warnings" },
  { id: "categories", title: "Bias by category" },
];

export function draw(view) {
  view.lead = view.subject.leads.length - 1;
  const panels = view.pick("show", "Show", SHOWN).id === "warnings" ? warnings : categories;
  const drawn = chart(view, panels(view), { narrowest: 280, shared: true });
  return { ...drawn, below: [counts(view)], context: `${view.data.context} · all leads` };
}

function warnings(view) {
  const range = [-0.04, 1.04];
  return [
    ["hit_rate", "Hit rate", { title: "Share of rises warned of", range }],
    ["false_alarm_ratio", "False alarm ratio", { title: "Share of warnings that failed", range }],
    ["brier", "Brier score", { title: "Lower is better", zero: true }],
  ].map(([metric, title, x]) => ({ title, x, dots: view.dots(metric, EVENT) }));
}

function categories(view) {
  const labels = ["TD", "TS", "1", "2", "3", "4", "5"];
  return ["observed", "forecast"].map((by) => ({
    title: `By the category ${by}`,
    x: { title: "Depression, storm, and Saffir-Simpson category", labels },
    y: { title: "Wind bias (kt)", ideal: 0 },
    series: view.models.map((model) => ({
      ...view.across(`bias_by_${by}`, CATEGORIES, model),
      x: [...labels.keys()],
    })),
  }));
}

function counts(view) {
  const heads = Object.values(COUNTS).map((title) => heading("col", [title]));
  const rows = view.models.map((model) => {
    const scores = Object.keys(COUNTS).map((metric) => view.score(metric, EVENT, model));
    const cells = Number.isNaN(scores[0].y)
      ? [element("td", { className: "number absent", colSpan: scores.length }, "not available")]
      : scores.map((score) => scoreCell(score, (count) => count.toLocaleString("en")));
    const worst = element("td", { className: "words" }, view.data.worst[model.index]);
    return [heading("row", keyed(model)), ...cells, worst];
  });
  const last = element("th", { scope: "col", className: "words" }, "Worst miss");
  return table("Rapid intensification", [...heads, last], rows);
}
