// The page keeps the clock and the keys. The game itself runs on the server, one frame for each request.

import { drawBoard, swatch } from "./board.js";

const KEYS = { ArrowUp: "up", ArrowDown: "down", ArrowLeft: "left", ArrowRight: "right", " ": "shoot" };
const TITLES = { tutorial: "Tutorial", play: "Your game", watch: "The agent's game" };
const MESSAGE_TITLES = { tutorial: "How to play", play: "From an earlier player, who may be wrong", watch: "Your advice" };
const OUTCOMES = { won: "Level won!", lost: "A life lost.", "cut off": "Out of time: a life lost." };
const PAUSE_AT_ENDING = 900; // milliseconds, when watching
const REPEAT_AFTER = 180; // milliseconds that a key is down before it counts as held

const $ = (id) => document.getElementById(id);
const make = (tag, className, ...children) => {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children); // strings become text, never markup
  return element;
};
const percent = (probability) => `${Math.round(100 * probability)}%`;

let view = { mode: "menu" };
let seen = {}; // the colours so far
let running = false;
let tapped = "noop";
const down = new Map(); // each key that is down, with the time at which it was pressed
let lastRequest = Promise.resolve();

function notify(text) {
  Object.assign($("notice"), { textContent: text, hidden: !text });
}

// Requests go one at a time, so that an old frame never replaces a newer view.
function ask(action, body) {
  const options = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  lastRequest = lastRequest.then(async () => {
    const answer = await fetch(`api/${action}`, options)
      .then((response) => response.json())
      .catch(() => ({ error: "the server did not answer; see the terminal in which you ran ppl play" }));
    notify(answer.error ? `That did not work: ${answer.error}.` : "");
    if (answer.error) running = false;
    else view = answer;
    if (view.finished || (view.outcome && view.mode !== "watch")) running = false;
    render();
    return !answer.error;
  });
  return lastRequest;
}

async function start(mode) {
  running = false;
  await lastRequest;
  notify("Loading… The first time, compiling can take a minute.");
  seen = {};
  if (!(await ask("start", { mode, advice: mode === "watch" ? $("advice").value : "" }))) return;
  $("text").value = "";
  document.activeElement.blur();
  running = mode === "watch";
  render();
}

async function keepTime() {
  for (let due = performance.now(); ; ) {
    const period = 1000 / (view.fps ?? 20);
    if (running) {
      const held = [...down].findLast(([, since]) => performance.now() - since > REPEAT_AFTER)?.[0] ?? "noop";
      const request = { tapped, held, frames: view.mode === "watch" ? Number($("speed").value) : 1 };
      tapped = "noop";
      await ask("step", request);
    }
    // After a stall the clock starts afresh, so that the game never rushes to catch up.
    due = Math.max(due + period, performance.now()) + (running && view.outcome ? PAUSE_AT_ENDING : 0);
    await new Promise((resolve) => setTimeout(resolve, due - performance.now()));
  }
}

function prompt() {
  const outcome = OUTCOMES[view.outcome];
  if (view.finished && view.mode === "tutorial") return "That was the tutorial. Press Enter for the real game.";
  if (view.finished) return view.outcome === "won" ? "Every level won!" : "No lives left.";
  if (running) return outcome ?? "Enter pauses.";
  if (outcome) return `${outcome} Press Enter to go on.`;
  return view.frame ? "Paused. Press Enter to go on." : "Press Enter or an arrow key to begin.";
}

function render() {
  const inMenu = view.mode === "menu";
  $("menu").hidden = !inMenu;
  $("game").hidden = $("leave").hidden = inMenu;
  if (inMenu) {
    $("terms").textContent = `Levels to win: ${view.levels}. Lives: ${view.lives}. Lose as few as you can.`;
    $("advice").value ||= view.message ?? "";
    return;
  }
  const watching = view.mode === "watch";
  const held = Object.entries(view.board.held).map(([color, count]) => `${count} ${color.toLowerCase()}`);
  const texts = {
    title: TITLES[view.mode],
    level: `Level ${view.level} of ${view.levels}`,
    lives: `Lives ${view.lives}`,
    score: `Score ${view.score}`,
    held: held.length ? `Holding ${held.join(", ")}` : "",
    prompt: prompt(),
    "message-title": MESSAGE_TITLES[view.mode],
    message: view.message,
    trust: (view.teachers ?? []).map(describeTrust).join("\n"),
    goal: view.goal,
    written: view.written ?? "",
    saved: view.saved_in ? `Thank you. Your play and your message are saved in ${view.saved_in}` : "",
  };
  for (const [id, text] of Object.entries(texts)) {
    if ($(id).textContent !== text) $(id).textContent = text;
  }
  $("prompt").classList.toggle("waiting", !running || Boolean(view.outcome));
  $("message-card").hidden = !view.message;
  $("write").hidden = !(view.mode === "play" && view.finished);
  $("written-card").hidden = !(watching && view.written);
  $("mind").hidden = $("speed-control").hidden = !watching;
  if (Object.keys(view.board.colors).some((name) => !(name in seen))) {
    Object.assign(seen, view.board.colors);
    $("legend").replaceChildren(...Object.keys(seen).map((name) => make("li", "", swatch(seen[name]), name.toLowerCase())));
  }
  $("beliefs").replaceChildren(...(view.beliefs ?? []).map(describeColor));
  drawBoard($("board"), view.board, $("labels").checked);
}

function describeTrust({ reliability, claims, refuted, not_understood }) {
  const lines = [claims.length ? `It rates your reliability at ${percent(reliability)}.` : "It understood none of this."];
  if (refuted.length) lines.push(`Refuted by play: ${refuted.join("; ")}.`);
  if (claims.length && not_understood.length) lines.push(`Not understood: ${not_understood.join(" ")}`);
  return lines.join("\n");
}

function describeColor({ color, statements, untested }) {
  const rows = statements.map(([text, probability]) => make("p", "", make("span", "", text), percent(probability)));
  if (untested) rows.push(make("p", "note", "Not touched yet."));
  return make("div", "belief", swatch(seen[color]), make("div", "", ...rows));
}

async function onEnter() {
  if (view.finished) {
    if (view.mode === "tutorial") await start("play");
  } else if (view.outcome && view.mode !== "watch") {
    await ask("step", {});
  } else {
    running = !running;
    render();
  }
}

addEventListener("keydown", (event) => {
  const key = KEYS[event.key];
  if (view.mode === "menu" || event.target.matches("textarea, select, button") || event.altKey || event.metaKey) return;
  if (key || event.key === "Enter") event.preventDefault();
  if (event.repeat) return;
  if (event.key === "Enter") onEnter();
  if (key && view.mode !== "watch" && !view.outcome) {
    down.set(key, performance.now());
    running ||= view.frame === 0;
    if (running) tapped = key;
  }
});
addEventListener("keyup", (event) => down.delete(KEYS[event.key]));
addEventListener("blur", () => {
  down.clear();
  running &&= view.mode === "watch";
  render();
});
addEventListener("resize", render);
$("labels").addEventListener("change", render);
for (const mode of ["tutorial", "play", "watch"]) $(mode).addEventListener("click", () => start(mode));
$("leave").addEventListener("click", () => start("menu"));
$("save").addEventListener("click", () => ask("message", { text: $("text").value }));

await ask("view");
keepTime();
