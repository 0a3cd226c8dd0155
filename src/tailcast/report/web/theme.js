// Colours. The first seven are Okabe and Ito's and the rest Paul Tol's; shapes back them up.

const LIGHT =
  "#0072b2 #d55e00 #009e73 #cc79a7 #e69f00 #56b4e9 #332288 #882255 #999933 #44aa99 #777777 #8c510a";
const DARK =
  "#4da3e0 #f07f33 #22bd90 #e394c0 #f0c033 #a5dcf7 #9d8df0 #d9577f #c2c25e #7fd6c6 #a8a8a8 #c9955a";
const SHAPES = [
  ["circle", "●"],
  ["square", "■"],
  ["diamond", "◆"],
  ["triangle-up", "▲"],
  ["triangle-down", "▼"],
];

export const darkness = matchMedia("screen and (prefers-color-scheme: dark)");

/** `printing` gives the light colours, before the print styles apply. */
export function theme(printing = false) {
  const dark = darkness.matches && !printing;
  const colours = (dark ? DARK : LIGHT).split(" ");
  return {
    dark,
    paper: dark ? "#15171a" : "#fdfcfa",
    ink: dark ? "#e9e7e2" : "#1c1e21",
    muted: dark ? "#a0a6ae" : "#5d636b",
    rule: dark ? "#30343a" : "#e4e1db",
    font: getComputedStyle(document.body).fontFamily,
    styleOf(position) {
      const [symbol, glyph] = SHAPES[position % SHAPES.length];
      return { colour: colours[position % colours.length], symbol, glyph };
    },
  };
}
