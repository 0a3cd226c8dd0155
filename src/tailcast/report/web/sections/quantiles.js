import { chart } from "../chart.js";
import { withUnits } from "../dom.js";

export function draw(view) {
  const { levels } = view.data;
  const at = levels.map((label) => Number(label.slice(1)) / 100);
  const range = [-0.02, 1.02];
  const panel = (title, metric, y) => ({
    title,
    x: { title: "Level of the quantile", range, ticks: at.length < 6 ? at : undefined },
    y,
    series: view.models.map((model) => ({
      ...view.across(metric, levels, model),
      x: at,
      joined: true,
    })),
  });
  const share = { title: "Share of observations below it", range };
  const loss = { title: withUnits("Quantile score", view.subject.units), zero: true };
  return chart(view, [
    { ...panel("How honest", "quantile_coverage", share), diagonal: true },
    panel("How accurate", "quantile_score", loss),
  ]);
}
