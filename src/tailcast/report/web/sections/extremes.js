import { chart } from "../chart.js";
import { withUnits } from "../dom.js";

export function draw(view) {
  const bins = view.data.bins[view.event];
  const lower = bins.at(-1).includes("P0-");
  const labels = bins.map((bin) => bin.match(/P(.+)-(.+)/)[lower ? 2 : 1]);
  const where = bins[0].startsWith("regional-") ? "Regional" : "Local";
  const x = { title: `${where} percentile at which the band starts`, labels };
  const y = { title: withUnits("Forecast less truth", view.subject.units), ideal: 0 };
  const lines = (metric, lead, style = {}) =>
    view.models.map((model) => ({
      ...view.across(metric, bins, model, lead),
      x: [...bins.keys()],
      ...style,
    }));
  const calibrated = lines("bias_if_calibrated", view.lead, { dash: true, note: "if calibrated" });
  const lead = view.data.reachLeads[view.askedLead];
  const when = view.subject.leads.length > 2 ? `, at ${view.subject.leads[lead].title}` : "";
  const panels = [
    {
      title: "When an extreme was observed",
      series: [...lines("bias_by_observed"), ...calibrated],
    },
    { title: "When an extreme was forecast", series: lines("bias_by_forecast") },
    { title: `Reach: its own extremes${when}`, series: lines("reach", lead) },
    { title: `Timing: the rest${when}`, series: lines("timing", lead) },
  ].map((panel) => ({ ...panel, x, y }));
  const figure = chart(view, panels, { shared: true, narrowest: 350, height: 220 });
  return {
    ...figure,
    context: `${view.context(["region", "lead"])} · ${lower ? "low" : "high"} extremes`,
  };
}
