import { chart } from "../chart.js";

const COST_LOSS = {
  title: "Cost of protection ÷ loss prevented",
  log: true,
  ticks: [0.001, 0.01, 0.05, 0.2, 0.9],
};

export function draw(view) {
  const offered = [{ id: "value", title: "Economic value" }];
  if (view.data.roc_hit_rate && view.data.roc_false_alarm_rate) {
    offered.push({ id: "roc", title: "Hits against false alarms (ROC)" });
  }
  if (view.pick("show", "Show", offered).id === "roc")
    return chart(view, [roc(view)], { square: true });
  const y = { title: "Share of a perfect forecast's saving", range: [-0.15, 1.02], ideal: 0 };
  const panels = [
    ["economic_value", "At face value"],
    ["potential_value", "With the best trigger (optimistic)"],
  ].filter(([name]) => name in view.data);
  const lines = (name) => view.models.map((model) => view.curveOf(name, model));
  return chart(
    view,
    panels.map(([name, title]) => ({ title, x: COST_LOSS, y, series: lines(name) })),
  );
}

function roc(view) {
  const series = view.models.map((model) => {
    const hits = view.curveOf("roc_hit_rate", model);
    const closed = (values) => values && [1, ...values, 0];
    const x = closed(view.curveOf("roc_false_alarm_rate", model).y);
    return {
      model,
      x,
      y: hits.y.some(Number.isFinite) ? closed(hits.y) : [],
      low: closed(hits.low),
      high: closed(hits.high),
    };
  });
  const range = [-0.02, 1.02];
  return {
    diagonal: true,
    series,
    x: { title: "False alarm rate", range },
    y: { title: "Hit rate", range },
  };
}
