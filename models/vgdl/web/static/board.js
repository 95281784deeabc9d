// Drawing the board, and the swatches that stand for its colours.

const FLOOR = "#e2e2de";

export const $ = (id) => document.getElementById(id);
export const make = (tag, className, ...children) => {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children); // strings become text, never markup
  return element;
};

const fill = ({ rgb }) => `rgb(${rgb.join(" ")})`;
const ink = ({ rgb: [red, green, blue] }) => (0.3 * red + 0.59 * green + 0.11 * blue > 135 ? "#000" : "#fff");

export function swatch(color) {
  const element = document.createElement("span");
  if (color) {
    Object.assign(element, { className: "swatch", textContent: color.label });
    Object.assign(element.style, { background: fill(color), color: ink(color) });
  }
  return element;
}

export function drawBoard(canvas, { shape: [columns, rows], sprites, colors }, labelled) {
  const { clientWidth, clientHeight } = canvas.parentElement;
  const fit = Math.min(clientWidth / columns, clientHeight / rows, 72);
  const cell = Math.max(Math.floor(fit * devicePixelRatio), 1);
  if (canvas.width !== columns * cell || canvas.height !== rows * cell) {
    Object.assign(canvas, { width: columns * cell, height: rows * cell });
    canvas.style.width = `${canvas.width / devicePixelRatio}px`;
  }
  const pen = canvas.getContext("2d");
  Object.assign(pen, { fillStyle: FLOOR, textAlign: "center", textBaseline: "middle", lineWidth: cell / 14 });
  pen.font = `600 ${cell * 0.38}px system-ui, sans-serif`;
  pen.fillRect(0, 0, canvas.width, canvas.height);
  for (const [name, x, y, isAvatar] of sprites) {
    const [left, top] = [Math.round(x * cell), Math.round(y * cell)];
    pen.fillStyle = fill(colors[name]);
    pen.fillRect(left, top, cell, cell);
    pen.fillStyle = pen.strokeStyle = ink(colors[name]);
    if (labelled) pen.fillText(colors[name].label, left + cell / 2, top + cell / 2 + 1);
    if (isAvatar) {
      pen.beginPath();
      pen.arc(left + cell / 2, top + cell / 2, cell * 0.41, 0, 2 * Math.PI);
      pen.stroke();
    }
  }
  // A covered square shows as a chip in a corner, so that nothing can lie in wait unseen.
  const size = Math.ceil(cell / 3);
  Object.assign(pen, { strokeStyle: FLOOR, lineWidth: cell / 30 });
  for (const [name, x, y, , chip] of sprites.filter((sprite) => sprite[4])) {
    const [left, top] = [x * cell + ((chip - 1) & 1) * (cell - size), y * cell + (((chip - 1) >> 1) & 1) * (cell - size)];
    pen.fillStyle = fill(colors[name]);
    pen.fillRect(left, top, size, size);
    pen.strokeRect(left, top, size, size);
  }
}
