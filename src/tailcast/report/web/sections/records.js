import { chart } from "../chart.js";
import { withUnits } from "../dom.js";

export function draw(view) {
  const offered = view.data.events.map((id) => ({
    id,
    title: id[0] === "<" ? "Record lows" : "Record highs",
  }));
  const { id: event, title } = view.pick("which", "Records", offered, `${view.event[0]}record`);
  view.event = event;
  const context = `${view.context(["region", "lead"])} · ${title.toLowerCase()}`;
  const shows = [
    { id: "skill", title: "Skill and error" },
    { id: "calls", title: "Precision and recall" },
  ];
  const panels = view.pick("show", "Show", shows).id === "skill" ? skill(view) : calls(view);
  return { ...chart(view, panels, { height: 200 }), context };
}

function skill(view) {
  const bins =
    view.subject.scores.record_bias?.events.filter((bin) => bin.startsWith(view.event)) ?? [];
  const labels = bins.map((bin) => bin.match(/by (.*) sd/)[1].replace("-", "–"));
  return [
    {
      title: "Seeing them coming",
      ...view.byLead("record_skill", view.event, { title: "Record skill", ideal: 0 }),
    },
    {
      title: "Error by the size of the record",
      x: { title: "Margin (standard deviations)", labels },
      y: { title: withUnits("Forecast less truth", view.subject.units), ideal: 0 },
      series: view.models.map((model) => ({
        ...view.across("record_bias", bins, model),
        x: [...bins.keys()],
      })),
    },
  ];
}

function calls(view) {
  const share = (title) => ({ title, range: [-0.02, 1.02] });
  return [
    {
      title: "Precision",
      ...view.byLead("record_precision", view.event, share("Share of called records that fell")),
    },
    {
      title: "Recall",
      ...view.byLead("record_recall", view.event, share("Share of records that were called")),
    },
  ];
}
