// A program's output, as a terminal would leave it: in its colours, and with only the last state of a redrawn line.

import { h } from "./dom.js";

const ESCAPE = /(\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\(B))/;
// Black to white, each as it can be read on a light page and on a dark one.
const PALETTE = [
  "var(--quiet)",
  "light-dark(#c5303d, #ff7f78)",
  "light-dark(#17743a, #52c374)",
  "light-dark(#8f5b00, #e5b04a)",
  "light-dark(#0b5fc4, #64aaff)",
  "light-dark(#9333b0, #d494ff)",
  "light-dark(#0b7484, #33b5ca)",
  "var(--text)",
];
const EFFECTS = {
  1: { "font-weight": "700" },
  2: { opacity: "0.7" },
  3: { "font-style": "italic" },
  4: { "text-decoration": "underline" },
  22: { "font-weight": null, opacity: null },
  23: { "font-style": null },
  24: { "text-decoration": null },
  39: { color: null },
  49: { background: null },
};

export function plain(output) {
  return runsOf(output)
    .map(({ text }) => text)
    .join("");
}

export function coloured(output) {
  return runsOf(output).map(({ text, style }) => (Object.values(style).some(Boolean) ? h("span", { style }, text) : text));
}

function runsOf(output) {
  const runs = [];
  const keep = (pieces) => {
    for (const { text, style } of pieces) {
      if (runs.at(-1)?.style === style) runs.at(-1).text += text;
      else runs.push({ text, style });
    }
  };
  let [style, line, returned] = [{}, [], false];
  for (const [index, piece] of output.split(ESCAPE).entries()) {
    if (index % 2) {
      if (/^\x1b\[[\d;]*m$/.test(piece)) style = styled(style, piece.slice(2, -1).split(";").map(Number));
      continue;
    }
    for (const text of piece.split(/([\r\n])/).filter(Boolean)) {
      if (text === "\n") keep([...line.splice(0), { text, style }]);
      else if (text !== "\r") (line = returned ? [] : line).push({ text, style });
      returned = text === "\r";
    }
  }
  keep(line);
  return runs;
}

function styled(before, codes) {
  let style = { ...before };
  const paint = (code, colour) => {
    if (code < 40 || (code >= 90 && code < 100)) style.color = colour;
    else style.background = `color-mix(in srgb, ${colour} 25%, transparent)`;
  };
  while (codes.length) {
    const code = codes.shift();
    if (code === 0) style = {};
    else if (code in EFFECTS) Object.assign(style, EFFECTS[code]);
    else if (code === 38 || code === 48) paint(code, codes.shift() === 5 ? indexed(codes.shift()) : rgb(codes.splice(0, 3)));
    else if ([3, 4, 9, 10].includes(Math.floor(code / 10)) && code % 10 < 8) paint(code, PALETTE[code % 10]);
  }
  return style;
}

/** It was chosen for a background that may be the opposite of ours, so it is drawn towards the text's colour. */
const rgb = (channels) => `color-mix(in srgb, rgb(${channels.join(" ")}) 65%, var(--text))`;

function indexed(number) {
  if (number < 16) return PALETTE[number % 8];
  if (number >= 232) return rgb(Array(3).fill(8 + 10 * (number - 232)));
  return rgb([36, 6, 1].map((unit) => Math.floor((number - 16) / unit) % 6).map((level) => level && 55 + 40 * level));
}
