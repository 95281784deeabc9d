// What the agent believes, and what it made of its advice.

import { make, swatch } from "./board.js";

const percent = (probability) => `${Math.round(100 * probability)}%`;

export function describeTeacher({ reliability, claims, confirmed, refuted, untested, not_understood }) {
  if (!claims.length) return [make("p", "", "It understood none of this.")];
  const rating = reliability === null
    ? "Play tested none of your rules, so you are not rated."
    : `It rates your reliability at ${percent(reliability)}.`;
  const groups = { Confirmed: confirmed, Refuted: refuted, Untested: untested, "Not understood": not_understood };
  const rows = Object.entries(groups).flatMap(([verdict, texts]) =>
    texts.map((text) => make("p", "", make("b", "", `${verdict}: `), text)));
  return [make("p", "", rating), ...rows];
}

export function describeColor({ color, statements, untested }, colors) {
  const rows = statements.map(([text, probability]) =>
    make("p", "", make("span", "", text), make("span", "", probability === null ? "told, untested" : percent(probability))));
  if (untested) rows.push(make("p", "note", "Never touched."));
  return make("div", "belief", swatch(colors[color]), make("div", "", ...rows));
}
