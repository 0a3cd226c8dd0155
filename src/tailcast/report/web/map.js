// Maps of grids and of points, with coasts.
//
// A map is {title, places, values, scale}, where `places` comes from maps.py and a scale is
// {title, range, centred}. Maps with the same scale share its bar. `rings` circles [lat, lon] pairs.

import { addAxes, blankLayout, gridOf, label, nothing, plain, shortened } from "./frame.js";

const GAP = 14;
const TITLE = 22;
const BAR = 62;
const TALLEST = 420;
const RADIANS = Math.PI / 180;
const CENTRED = ["#2166ac", "#67a9cf", "#d1e5f0", "#f7f7f7", "#fddbc7", "#ef8a62", "#b2182b"];
const CENTRED_DARK = ["#9bd2ff", "#4a94d0", "#2b4d6e", "#26282c", "#6e3a2c", "#d0664a", "#ffb08f"];
const RISING = ["#fdf8d8", "#c7e9b4", "#7fcdbb", "#41b6c4", "#1d91c0", "#225ea8", "#3b2f8f"];
const RISING_DARK = ["#23203f", "#3b528b", "#2c728e", "#21918c", "#3fb877", "#addc30", "#fde725"];

/** x = (lon - centre) * stretch(lat). Equal Earth for the globe; else true to scale mid-map. */
function projectionOf({ box: [south, north, west, east] }) {
  const centre = (west + east) / 2;
  if (east - west < 300 || north - south < 100) {
    const stretch = Math.max(Math.cos(((south + north) / 2) * RADIANS), 0.25);
    return { centre, stretch: () => stretch, y: (lat) => lat, widest: stretch };
  }
  const [a1, a2, a3, a4] = [1.340264, -0.081106, 0.000893, 0.003796];
  const angle = (lat) => Math.asin((Math.sqrt(3) / 2) * Math.sin(lat * RADIANS));
  const slope = (t) => a1 + 3 * a2 * t ** 2 + 7 * a3 * t ** 6 + 9 * a4 * t ** 8;
  const height = (t) => a1 * t + a2 * t ** 3 + a3 * t ** 7 + a4 * t ** 9;
  const stretch = (lat) => (2 * Math.cos(angle(lat))) / Math.sqrt(3) / slope(angle(lat));
  return {
    centre,
    stretch,
    y: (lat) => height(angle(lat)) / RADIANS,
    widest: stretch(0),
    globe: true,
  };
}

function placeText(lat, lon) {
  const east = ((((lon + 180) % 360) + 360) % 360) - 180;
  const degrees = (value, sides) => `${Number(Math.abs(value).toFixed(2))}°${sides[+(value < 0)]}`;
  return `${degrees(lat, "NS")} ${degrees(east, "EW")}`;
}

/** Even heights, and the row nearest to each: Plotly paints an even grid several times as fast. */
function evenRows(lat, projection) {
  const heights = lat.map(projection.y);
  const count = Math.ceil(lat.length * 1.25);
  const step = (heights.at(-1) - heights[0]) / count;
  const y = Array.from({ length: count }, (_, i) => heights[0] + (i + 0.5) * step);
  const rows = y.map((at) => heights.findIndex((own, row) => !(own + heights[row + 1] < 2 * at)));
  return { rows, y };
}

const geometries = new WeakMap();

/** Where everything lies once projected, worked out once for each set of places. */
function geometryOf(places) {
  if (geometries.has(places)) return geometries.get(places);
  const projection = projectionOf(places);
  const { centre, stretch, widest, globe } = projection;
  const { lat, lon, box } = places;
  const project = (lats, lons) => ({
    x: lons.map((east, i) => (east - centre) * stretch(lats[i])),
    y: lats.map(projection.y),
  });
  const found = {
    project,
    globe,
    xRange: [box[2], box[3]].map((east) => (east - centre) * widest),
    yRange: [box[0], box[1]].map(projection.y),
    coast: project(places.coast.at(1), places.coast.at(0)),
  };
  found.aspect = (found.xRange[1] - found.xRange[0]) / (found.yRange[1] - found.yRange[0]);
  if (places.regular) {
    const { rows, y } = globe ? evenRows(lat, projection) : { rows: [...lat.keys()], y: lat };
    const step = (lon.at(-1) - lon[0]) / (lon.length - 1);
    const columnAt = (north, column) => {
      if (!globe) return column;
      const east = centre + ((lon[column] - centre) * widest) / stretch(north);
      return Math.round((east - lon[0]) / step);
    };
    const each = (read, outside) =>
      rows.map((row) =>
        lon.map((_, i) => columnAt(lat[row], i)).map((c) => (c in lon ? read(row, c) : outside)),
      );
    found.cells = each((row, column) => row * lon.length + column, -1);
    found.text = each((row, column) => placeText(lat[row], lon[column]), "");
    found.at = { x: lon.map((east) => (east - centre) * widest), y };
  } else {
    found.text = lat.map((north, i) =>
      plain(`${places.ids?.[i] ?? ""} ${placeText(north, lon[i])}`),
    );
    found.at = project(lat, lon);
  }
  geometries.set(places, found);
  return found;
}

/** Draw one map, as large as fits the top left of `room`. */
export function addMap(colours, layout, position, room, { places, values, rings = [] }, coloraxis) {
  const { aspect, xRange, yRange, at, cells, text, coast, project, globe } = geometryOf(places);
  const width = Math.min(room.right - room.left, (room.bottom - room.top) * aspect);
  const box = { ...room, right: room.left + width, bottom: room.top + width / aspect };
  const edge = { showline: !globe, mirror: true, linecolor: colours.rule };
  const bare = { showgrid: false, zeroline: false, showticklabels: false, ticks: "", ...edge };
  const axes = addAxes(
    layout,
    position,
    box,
    { ...bare, range: xRange },
    { ...bare, range: yRange },
  );
  const hover = (value) => `<b>%{${value}:,.4~r}</b><br>%{text}<extra></extra>`;
  const ink = { color: colours.ink, width: 0.7 };
  const coasts = { ...coast, mode: "lines", line: ink, opacity: 0.75, hoverinfo: "skip" };
  const halo = { ...coasts, line: { color: colours.paper, width: 2 }, opacity: 0.45 };
  const east = (lon) => places.box[2] + ((((lon - places.box[2]) % 360) + 360) % 360);
  const ringed = {
    ...project(
      rings.map(([lat]) => lat),
      rings.map(([, lon]) => east(lon)),
    ),
    mode: "markers",
    marker: {
      symbol: "circle-open",
      size: places.regular || values.length > 40 ? 10 : 19,
      color: "#e8412c",
      line: { width: 2 },
    },
    hoverinfo: "skip",
  };
  if (places.regular) {
    const z = cells.map((row) =>
      row.map((cell) => (Number.isFinite(values[cell]) ? values[cell] : null)),
    );
    const shading = {
      type: "heatmap",
      ...at,
      z,
      text,
      coloraxis,
      hoverongaps: false,
      hovertemplate: hover("z"),
    };
    const layers = [shading, ...(globe ? [] : [halo]), coasts, ...(rings.length ? [ringed] : [])];
    return layers.map((trace) => ({ ...trace, ...axes }));
  }
  const known = (list) => list.filter((_, i) => Number.isFinite(values[i]));
  const size = Math.min(Math.max(width / Math.sqrt(values.length) / 2, 4), 13);
  const points = {
    x: known(at.x),
    y: known(at.y),
    text: known(text),
    customdata: places.ids && known(places.ids),
    mode: "markers",
    marker: { color: known(values), coloraxis, size, line: { color: colours.muted, width: 0.5 } },
    hovertemplate: hover("marker.color"),
  };
  return [coasts, points, ringed].map((trace) => ({ ...trace, ...axes }));
}

/** Add a colour bar below `top`, and return the name of its axis. */
export function addBar(colours, layout, position, { left, right, top }, { title, range, centred }) {
  const shades = centred
    ? colours.dark
      ? CENTRED_DARK
      : CENTRED
    : colours.dark
      ? RISING_DARK
      : RISING;
  const name = `coloraxis${position ? position + 1 : ""}`;
  const length = Math.min(right - left, 300);
  const [x, y] = [left / layout.width, (below) => 1 - (top + below) / layout.height];
  const place = {
    x,
    y: y(26),
    xanchor: "left",
    yanchor: "top",
    xpad: 0,
    ypad: 0,
    orientation: "h",
  };
  const size = { len: length, lenmode: "pixels", thickness: 9, outlinewidth: 0 };
  const ticks = {
    nticks: 5,
    tickangle: 0,
    tickformat: ",~r",
    ticklabeloverflow: "hide past domain",
  };
  layout[name] = {
    cmin: range[0],
    cmax: range[1],
    colorscale: shades.map((shade, i) => [i / (shades.length - 1), shade]),
    colorbar: { ...place, ...size, ...ticks },
  };
  layout.annotations.push(
    label(plain(shortened(title, (right - left) * 1.15)), x, y(8), { size: 12 }),
  );
  return name;
}

export function mapRows({ title, places, values, scale }) {
  const { lat, lon, regular, ids } = places;
  return values.map((value, i) => ({
    panel: title,
    quantity: scale.title,
    ...(ids && { station: ids[i] }),
    lat: lat[regular ? Math.floor(i / lon.length) : i],
    lon: lon[regular ? i % lon.length : i],
    value,
  }));
}

/** A figure of maps alone, all of the same places. */
export function maps(view, given) {
  const panels = given.filter(({ values }) => values.some(Number.isFinite));
  if (!panels.length) return nothing();
  return {
    plot: (width) => plot(view.colours, panels, width),
    rows: () => panels.flatMap(mapRows),
  };
}

function plot(colours, panels, width) {
  const { aspect } = geometryOf(panels[0].places);
  const narrowest = width < 600 ? (aspect > 1.5 ? 300 : 165) : aspect > 1.5 ? 330 : 250;
  const { rows, columns } = gridOf(panels.length, width, narrowest);
  const cellWidth = Math.min((width + GAP) / columns - GAP, Math.max(TALLEST * aspect, 160));
  const cellHeight = TITLE + Math.min(cellWidth / aspect, TALLEST) + GAP;
  const layout = {
    ...blankLayout(colours, width, rows * cellHeight + BAR - GAP),
    hovermode: "closest",
  };
  const scales = [...new Set(panels.map(({ scale }) => scale))];
  const bars = scales.map((scale, i) => {
    const each = columns > 1 ? cellWidth + GAP : (width + GAP) / scales.length;
    const right = i === scales.length - 1 ? width - 2 : (i + 1) * each - GAP;
    return addBar(
      colours,
      layout,
      i,
      { left: i * each + 1, right, top: rows * cellHeight - GAP },
      scale,
    );
  });
  const data = panels.flatMap((panel, i) => {
    const left = (i % columns) * (cellWidth + GAP);
    const top = Math.floor(i / columns) * cellHeight;
    const key = panel.model
      ? `<span style="color:${panel.model.colour}">${panel.model.glyph}</span> `
      : "";
    const title = `${key}<b>${plain(shortened(panel.title, cellWidth * 0.85 - 16))}</b>`;
    layout.annotations.push(
      label(title, left / width, 1 - top / layout.height, { size: 13, color: colours.ink }),
    );
    const room = {
      left: left + 1,
      right: left + cellWidth - 1,
      top: top + TITLE,
      bottom: top + cellHeight - GAP,
    };
    return addMap(colours, layout, i, room, panel, bars[scales.indexOf(panel.scale)]);
  });
  return { data, layout };
}

/** For a figure's context, where the page keeps only part of a large grid. */
export function thinning({ thinned }) {
  return thinned ? " · map thinned" : "";
}
