import { chart } from "../chart.js";
import { capital, withUnits } from "../dom.js";
import { blankLayout } from "../frame.js";
import { addTracks, trackRows } from "./cyclones_map.js";

const HOUR = 3600e3;
const BEFORE = 24; // Hours of the best track shown before the issue.
const DAY = new Intl.DateTimeFormat("en-GB", { dateStyle: "long", timeZone: "UTC" });

export function draw(view) {
  const { storms, leads, best, hours } = view.data;
  const titled = storms.map((own) => ({
    ...own,
    title: `${own.name}, ${own.issues[0].id.slice(0, 4)}`,
  }));
  const storm = view.pick("storm", "Storm, strongest first", titled);
  const issues = storm.issues.map((own) => ({ ...own, title: own.id }));
  const issue = view.pick("issue", "Issue (UTC)", issues, storm.usual);
  const start = Date.parse(`${issue.id.replace(" ", "T")}Z`);
  const observed = (values) => values.at().slice(...storm.rows);
  const scene = {
    issue,
    start,
    leads,
    time: (lead) => new Date(start + lead * HOUR).toISOString().slice(0, 16).replace("T", " "),
    best: {
      ...Object.fromEntries(Object.entries(best).map(([name, all]) => [name, observed(all)])),
      model: { ...view.truth, name: "Best track" },
      leads: observed(hours).map((since) => since - issue.age),
    },
    models: view.models.map((model) => forecastOf(view.data, model, issue.at)),
  };
  const mapped = scene.models.some(({ lat }) => lat.some(Number.isFinite));
  const cone = mapped && coneOf(view, issue);
  const panels = timelines(view, scene);
  const lines = chart(view, panels, mapped ? { narrowest: 900, height: 190 } : {});
  const words = { finding: finding(view, storm, scene), context: contextOf(view, issue) };
  const legend = [scene.best.model, ...view.models];
  const notes = lines.legend?.filter(({ glyph }) => glyph === "┈┈") ?? [];
  if (!mapped) return { ...lines, ...words, legend: lines.legend && [...legend, ...notes] };
  return {
    ...words,
    legend: [...legend, ...notes],
    plot: (width) => compose(view, { ...scene, cone }, lines, width),
    rows: () => [...trackRows({ ...scene, cone }), ...(lines.rows?.() ?? [])],
  };
}

function forecastOf({ forecasts, members }, model, at) {
  const own = { model, members: [], ranges: {} };
  for (const [name, all] of Object.entries(forecasts)) own[name] = all.at(model.index, at);
  const place = [members?.models.indexOf(model.name) ?? -1, members?.issues.indexOf(at)];
  if (place.includes(-1)) return own;
  own.members = Array.from({ length: model.members }, (_, member) => ({
    lat: members.lat.at(...place, member),
    lon: members.lon.at(...place, member),
  }));
  for (const name of ["wind", "pressure"]) {
    own.ranges[name] = { low: members[name].at(0, ...place), high: members[name].at(1, ...place) };
  }
  return own;
}

function coneOf(view, issue) {
  const offered = view.models
    .flatMap((model) =>
      view.data.cones.map(({ id, title, at }) => ({
        id: `${model.name}:${id}`,
        title: `${model.name}: ${title}`,
        model,
        radii: at.at(model.index, issue.at),
      })),
    )
    .filter(({ radii }) => radii.some(Number.isFinite));
  const chosen = view.pick("cone", "Cone", [...offered, { id: "none", title: "None" }]);
  return chosen.radii && chosen;
}

/** Winds of different averaging periods stay apart. The two agencies' pressures share a panel. */
function timelines(view, { best, models, leads, time }) {
  const { intensities } = view.data;
  const truth = (name) => {
    const rows = [...best.leads.keys()].filter(
      (i) => best.leads[i] >= -BEFORE && best.leads[i] <= leads.at(-1) && best[name][i] >= 0,
    );
    const x = rows.map((i) => time(best.leads[i]));
    return { model: best.model, x, y: rows.map((i) => best[name][i]), width: 3, bare: true };
  };
  const [pressure, second] = intensities.filter(({ of }) => of === "pressure");
  return intensities
    .filter((quantity) => quantity !== second)
    .map((quantity) => {
      const { id, title, of, units } = quantity;
      const forecasts = models
        .filter(({ model }) => quantity.models.includes(model.name))
        .map((own) => {
          const known = (values) => values.filter((_, i) => Number.isFinite(own[of][i]));
          const { low, high } = own.ranges[of] ?? {};
          const range = low && { low: known(low), high: known(high) };
          return { model: own.model, x: known(leads).map(time), y: known(own[of]), ...range };
        });
      const other = quantity === pressure && second;
      return {
        x: {
          title: "Valid time (UTC)",
          date: { tickformat: "%-d %b", dtick: 24 * HOUR },
          range: [time(-BEFORE), time(leads.at(-1) + 6)],
        },
        y: { title: withUnits(capital(title), units), digits: 4 },
        series: [
          truth(id),
          ...(other ? [{ ...truth(other.id), dash: true, width: 1.6, note: other.title }] : []),
          ...forecasts.map((own) => ({ ...own, bare: own.y.length > 1 })),
        ],
      };
    });
}

/** The map, with the timelines to its right, or below it on a phone. */
function compose(view, scene, lines, width) {
  const beside = width > 680 && lines.plot;
  const left = beside ? Math.round(width * 0.57) : 0;
  const part = lines.plot?.(width - left) ?? { data: [], layout: blankLayout(view.colours, 1, 0) };
  const { layout } = part;
  const tall = beside ? Math.max(layout.height, 400) : Math.min(width * 0.95, 480);
  const top = beside ? 0 : tall + 16;
  const height = Math.max(top + layout.height, tall);
  const across = (share) => (left + share * layout.width) / width;
  const up = (share) => Math.max(1 - (top + (1 - share) * layout.height) / height, 0);
  const axes = Object.keys(layout).filter((key) => /^[xy]axis/.test(key));
  for (const key of axes) layout[key].domain = layout[key].domain.map(key[0] === "x" ? across : up);
  for (const note of layout.annotations) Object.assign(note, { x: across(note.x), y: up(note.y) });
  Object.assign(layout, { width, height, hovermode: "closest" });
  const box = { left: 40, right: beside ? left - 30 : width - 2, top: 2, bottom: tall - 24 };
  const tracks = addTracks(view, layout, axes.length / 2, box, scene);
  return { data: [...part.data, ...tracks], layout };
}

/** A description of one issue: it has no interval, so it judges no model. */
function finding(view, storm, { issue, start, leads, models }) {
  const [quantity] = view.data.intensities;
  const when = `${DAY.format(start)}, ${issue.id.slice(11)} UTC`;
  if (!quantity || issue.peak === null) return [`${storm.name}, as forecast on ${when}`];
  const { of, units, sign, title } = quantity;
  const amount = (value) => `${Math.round(value)}\u00a0${units}`;
  const peaks = models
    .filter((own) => quantity.models.includes(own.model.name) && own[of].some(Number.isFinite))
    .map((own) => {
      const peak = (sign > 0 ? Math.max : Math.min)(...own[of].filter(Number.isFinite));
      const mean = own.model.members > 1 ? " (mean)" : "";
      return `\u2068${own.model.name}\u2069${mean} ${amount(peak)}`;
    });
  const verb = sign > 0 ? "reached" : "was as deep as";
  const said = `The ${sign > 0 ? "highest" : "lowest"} ${title} forecast: ${peaks.join(", ")}.`;
  return [
    `${storm.name} ${verb} ${amount(issue.peak)} within ${leads.at(-1)}\u00a0h of ${when}`,
    ...(peaks.length ? [said] : []),
  ];
}

function contextOf({ data: { context, storms, total, members } }, issue) {
  const kept = storms.reduce((sum, { issues }) => sum + issues.length, 0);
  return [
    context,
    kept < total && `the page keeps ${kept.toLocaleString("en")}, of the strongest storms`,
    members && !members.issues.includes(issue.at) && "members kept for stronger storms only",
  ]
    .filter(Boolean)
    .join(" · ");
}
