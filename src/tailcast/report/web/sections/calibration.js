import { chart } from "../chart.js";

const UNIT = [-0.02, 1.02];

export function draw(view) {
  const offered = [
    { id: "tail", title: "Occurrence and severity" },
    { id: "reliability", title: "Reliability" },
    { id: "severity_curve_published", title: "Severity, as published" },
  ].filter(
    ({ id }) =>
      id === "tail" ||
      (id in view.data && (id !== "reliability" || view.data.reliability_probability)),
  );
  const { id } = view.pick("show", "Show", offered);
  if (id === "reliability") return chart(view, [reliability(view)], { square: true });
  if (id !== "tail")
    return chart(view, [severity(view, id, "Severity, as published")], { square: true });
  const ratio = { title: "Events observed ÷ events forecast", ideal: 1, log: true };
  return chart(view, [
    { title: "How often", ...view.byLead("occurrence_ratio", view.event, ratio) },
    severity(view, "severity_curve", "How severe"),
    severity(view, "combined_curve", "Both together"),
  ]);
}

function severity(view, name, title) {
  const models = name in view.data ? view.models : [];
  const combined = name === "combined_curve";
  return {
    title,
    diagonal: true,
    x: { title: "Quantile of the forecast's tail", range: UNIT },
    y: combined
      ? { title: "Severity curve × occurrence ratio", zero: true }
      : { title: "Share of events at or below it", range: UNIT },
    series: models.map((model) => ({ ...view.curveOf(name, model), bare: true })),
  };
}

function reliability(view) {
  const series = view.models.flatMap((model) => {
    const along = { x: view.curveOf("reliability_probability", model).y, joined: true };
    const own = { ...view.curveOf("reliability", model), ...along };
    if (!view.data.reliability_if_calibrated) return [own];
    const ideal = view.curveOf("reliability_if_calibrated", model);
    return [own, { ...ideal, ...along, dash: true, note: "if calibrated" }];
  });
  const x = { title: "Forecast probability", range: UNIT };
  return { diagonal: true, series, x, y: { title: "How often the event came", range: UNIT } };
}
