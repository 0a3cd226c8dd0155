import { chart } from "../chart.js";

export function draw(view) {
  const { units } = view.subject;
  const truths = view.everyModel.map((model) => view.curveOf("spectrum_of_truth", model));
  const truth = truths.find(({ y }) => y.some(Number.isFinite)) ?? truths[0];
  const series = [
    { ...truth, model: view.truth, width: 4 },
    ...view.models.map((model) => view.curveOf("spectrum", model)),
  ];
  const range = [0.95, 1.05 * truth.x.at(-1)];
  const panel = (title, y, lines) => ({
    title,
    x: { title: "Waves along a row of the grid", log: true, range },
    y,
    series: lines.map((own) => ({ ...own, bare: true })),
  });
  const shares = view.models.map((model) => view.curveOf("share", model));
  return chart(view, [
    panel("Spectrum", { title: units ? `Variance, (${units})²` : "Variance", log: true }, series),
    panel("How much is kept", { title: "Model ÷ truth", ideal: 1, zero: true }, shares),
  ]);
}
