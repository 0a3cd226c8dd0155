// One issue's tracks on a Mercator map, where a cone's circles stay round.
//
// Longitudes are taken within 180 degrees of the storm, so nothing breaks at the date line.

import { addAxes, plain, shortened } from "../frame.js";

const RADIANS = Math.PI / 180;
const EARTH_KM = 6371;
const NARROWEST = 12; // Degrees.
const ARC = 48; // Points on each end of a stretch of cone.

const northing = (lat) =>
  Math.asinh(Math.tan(Math.min(Math.max(lat, -85), 85) * RADIANS)) / RADIANS;
const latitude = (y) => Math.atan(Math.sinh(y * RADIANS)) / RADIANS;
const wrapped = (lon) => lon - 360 * Math.round(lon / 360);
const degrees = (value, sides) =>
  `${Number(Math.abs(value).toFixed(1))}°${value % 180 ? sides[+(value < 0)] : ""}`;

/** A track's known positions. */
function pointsOf({ lat, lon }, leads) {
  return leads
    .map((lead, i) => ({ lead, i, lat: lat[i], lon: lon[i] }))
    .filter((point) => Number.isFinite(point.lat + point.lon));
}

export function addTracks(view, layout, position, box, { best, models, leads, cone, time }) {
  const { colours } = view;
  const tracks = models.map((own) => ({ ...own, points: pointsOf(own, leads) }));
  const centre = tracks.flatMap(({ points }) => points)[0].lon;
  const east = (lon) => centre + wrapped(lon - centre);
  const project = (paths) => ({
    x: paths.flatMap((path) => [...path.map(({ lon }) => east(lon)), null]).slice(0, -1),
    y: paths.flatMap((path) => [...path.map(({ lat }) => northing(lat)), null]).slice(0, -1),
  });
  const faint = (paths, color, width, opacity) => ({
    ...project(paths),
    ...{ mode: "lines", line: { color, width }, opacity, hoverinfo: "skip" },
  });
  const bold = (model, points, width) => ({
    ...project([points]),
    mode: "lines+markers",
    meta: { model: model.name, note: "track" },
    line: { color: model.colour, width },
    marker: {
      symbol: model.symbol,
      size: points.map(({ lead }) => (lead % 24 ? 0 : 9)),
      opacity: 1,
      line: { color: colours.paper, width: 1 },
    },
    hoverinfo: "text",
    hovertext: points.map(({ lead, lat, lon }) => {
      const place = `${degrees(lat, "NS")} ${degrees(wrapped(lon), "EW")}`;
      return `<b>${plain(shortened(model.name, 260))}</b><br>${place}<br>${time(lead)} (+${lead} h)`;
    }),
  });

  const life = pointsOf(best, best.leads);
  const during = life.filter(({ lead }) => lead >= 0 && lead <= leads.at(-1));
  const coned = cone && tracks.find(({ model }) => model === cone.model);
  const outlines = coned ? coneOutlines(coned.points, cone.radii) : [];
  const members = tracks
    .filter((own) => own.members.length)
    .map(({ model, members }) => [model, members.map((member) => pointsOf(member, leads))]);
  const framed = [during, ...tracks.map(({ points }) => points), ...outlines].flat();
  const { x, y } = frame(project([framed]), box);
  const axes = addAxes(layout, position, box, ...graticule(colours, x, y, box));
  const traces = [
    faint(coastIn(view.data.coast, x, y, east), colours.muted, 0.9, 1),
    coned && {
      ...faint(outlines, cone.model.colour, 0, colours.dark ? 0.24 : 0.16),
      ...{ fill: "toself", fillcolor: cone.model.colour, name: "cone" },
    },
    ...members.map(([{ colour }, paths]) => ({
      ...faint(paths, colour, 0.8, 0.4),
      name: "members",
    })),
    { ...faint([life]), line: { color: colours.ink, width: 1.5, dash: "dot" }, opacity: 0.6 },
    bold(best.model, during, 3),
    ...tracks.map(({ model, points }) => bold(model, points, 2.2)),
  ];
  return traces.filter(Boolean).map((trace) => ({ ...trace, ...axes }));
}

/** Ranges that hold the points and fill the box, at one scale. */
function frame(points, { left, right, top, bottom }) {
  const [x, y] = [points.x, points.y].map((all) => [Math.min(...all), Math.max(...all)]);
  const [width, height] = [right - left, bottom - top];
  const needed = ([least, most], pixels) => Math.max(1.25 * (most - least), NARROWEST) / pixels;
  const scale = Math.max(needed(x, width), needed(y, height));
  const around = ([least, most], pixels) =>
    [-1, 1].map((side) => (least + most + side * scale * pixels) / 2);
  return { x: around(x, width), y: around(y, height) };
}

function graticule(colours, x, y, box) {
  const step =
    [2, 5, 10, 20, 30].find((s) => (x[1] - x[0]) / s <= (box.right - box.left) / 60) ?? 60;
  const axis = (range, [least, most], place, text) => {
    const first = Math.ceil(least / step);
    const length = Math.floor(most / step) - first + 1;
    const ticks = Array.from({ length }, (_, i) => (first + i) * step);
    const lines = {
      gridcolor: colours.rule,
      linecolor: colours.rule,
      showline: true,
      mirror: true,
    };
    const labels = { tickvals: ticks.map(place), ticktext: ticks.map(text), ticklabelstandoff: 4 };
    return { range, ...lines, ...labels, tickfont: { size: 11 }, zeroline: false };
  };
  return [
    axis(x, x, Number, (lon) => degrees(wrapped(lon), "EW")),
    axis(y, y.map(latitude), northing, (lat) => degrees(lat, "NS")),
  ];
}

function coastIn(coast, x, y, east) {
  const [lons, lats] = [coast.at(0), coast.at(1)];
  const [south, north] = y.map(latitude);
  const paths = [[]];
  for (const [i, lat] of lats.entries()) {
    const lon = east(lons[i]);
    const near = lat > south - 3 && lat < north + 3 && lon > x[0] - 3 && lon < x[1] + 3;
    const last = paths.at(-1).at(-1);
    if (last && !(near && Math.abs(lon - last.lon) < 180)) paths.push([]);
    if (near) paths.at(-1).push({ lat, lon });
  }
  return paths;
}

/** The point `km` away on a bearing, along a great circle. */
function towards({ lat, lon }, bearing, km) {
  const [from, arc] = [lat * RADIANS, km / EARTH_KM];
  const sine = Math.sin(from) * Math.cos(arc) + Math.cos(from) * Math.sin(arc) * Math.cos(bearing);
  const turn = Math.atan2(
    Math.sin(bearing) * Math.sin(arc) * Math.cos(from),
    Math.cos(arc) - Math.sin(from) * sine,
  );
  return { lat: Math.asin(sine) / RADIANS, lon: lon + turn / RADIANS };
}

/** For each pair of leads, the shape that one's circle sweeps on its way to the next. */
function coneOutlines(points, radii) {
  const circles = points
    .map((point) => ({ ...point, km: point.lead ? radii[point.i] : 0 }))
    .filter(({ km }) => Number.isFinite(km));
  return circles.map((to, i) => {
    const from = circles[Math.max(i - 1, 0)];
    const north = to.lat - from.lat;
    const across = wrapped(to.lon - from.lon) * Math.cos(((from.lat + to.lat) / 2) * RADIANS);
    const [bearing, km] = [
      Math.atan2(across, north),
      Math.hypot(across, north) * RADIANS * EARTH_KM,
    ];
    const tangent = Math.acos(Math.min(Math.max((from.km - to.km) / (km || 1e-6), -1), 1));
    const arc = (circle, start, sweep) =>
      Array.from({ length: ARC + 1 }, (_, n) =>
        towards(circle, bearing + start + (sweep * n) / ARC, circle.km),
      );
    return [
      ...(tangent > 0 ? arc(to, -tangent, 2 * tangent) : []),
      ...(tangent < Math.PI ? arc(from, tangent, 2 * (Math.PI - tangent)) : []),
    ];
  });
}

export function trackRows({ best, models, leads, cone, time }) {
  const rows = (track, hours, member) =>
    pointsOf(track, hours).map(({ lead, i, lat, lon }) => ({
      panel: "Map",
      model: track.model.name,
      member,
      position: time(lead),
      lat,
      lon,
      cone_km: !member && cone?.model === track.model ? cone.radii[i] : "",
    }));
  return [
    ...rows(best, best.leads),
    ...models.flatMap((own) => [
      ...rows(own, leads),
      ...own.members.flatMap((member, i) => rows({ ...own, ...member }, leads, i + 1)),
    ]),
  ];
}
