// Drawing the board, and the swatches that stand for its colours.

const FLOOR = "#e2e2de";
const ROOM_BELOW = 260; // pixels of the window that the rest of the page needs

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
  const fit = Math.min(canvas.parentElement.clientWidth / columns, (innerHeight - ROOM_BELOW) / rows, 72);
  const cell = Math.max(Math.floor(fit * devicePixelRatio), 4);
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
}
