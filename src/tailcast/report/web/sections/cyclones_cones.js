import { chart } from "../chart.js";

export function draw(view) {
  const { cones, share, context } = view.data;
  const shown = view.pick("show", "Show", [
    { id: "cone_coverage", title: "Coverage" },
    { id: "cone_radius", title: "Radius" },
  ]);
  const y =
    shown.id === "cone_coverage"
      ? { title: "Share of positions inside", ideal: share, range: [-0.03, 1.03] }
      : { title: "Mean radius (km)", zero: true };
  const panels = cones.map(({ id, title }) => ({ title, ...view.byLead(shown.id, id, y) }));
  const shared = view.subject.leads.length > 2;
  return { ...chart(view, panels, { narrowest: 300, shared }), context };
}
