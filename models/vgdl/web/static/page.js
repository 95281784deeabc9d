// The page keeps the clock and the keys. The game itself runs on the server, one frame for each request.

import { $, drawBoard, make, swatch } from "./board.js";
import { adopt, ask, forget, hostKey, id, inTab, remembered, token } from "./link.js";
import { count, MessageBox } from "./message.js";
import { describeColor, describeTeacher } from "./mind.js";

const KEYS = { ArrowUp: "up", ArrowDown: "down", ArrowLeft: "left", ArrowRight: "right", " ": "shoot" };
const TITLES = { tutorial: "Tutorial", play: "Your game", watch: "The agent's game" };
const MESSAGE_TITLES = { tutorial: "How to play", play: "From an earlier player, who may be wrong", watch: "Your advice" };
const OUTCOMES = { won: "Level won!", lost: "A life lost.", "cut off": "Out of time: a life lost." };
const PAUSE_AT_ENDING = 900; // milliseconds, when watching
const REPEAT_AFTER = 180; // milliseconds that a key is down before it counts as held
const BUSY_AFTER = 1000; // milliseconds that the agent may take before the page says so
const [MOVED, UNKNOWN] = [409, 410]; // the server's answers about a session

const terms = await ask("terms");
const box = new MessageBox(send, terms.max_length);
let view = { mode: "loading" };
let running = false;
let loading = false;
let trouble = false; // the last request failed, so the view may be behind the server's
let busySince = null;
let events = []; // the keys that went down or came up since the last frame
const down = new Map(); // each key that is down, with the time at which it was pressed

const clock = (seconds) => `${Math.floor(Math.ceil(seconds) / 60)}:${String(Math.ceil(seconds) % 60).padStart(2, "0")}`;
const isPlaying = () => ["tutorial", "play"].includes(view.mode);
const notify = (text) => Object.assign($("notice"), { textContent: text, hidden: !text });

async function send(action, fields, { quiet = false } = {}) {
  const answer = await ask(action, fields);
  if (answer.status === MOVED) {
    view = { mode: "moved" };
    notify("This session has moved to another tab. Go on there, or reload this page to bring it back here.");
  } else if (answer.status === UNKNOWN && !quiet) {
    forget();
    adopt(null);
    view = { mode: hostKey ? "teach" : "menu" };
    notify(hostKey ? "" : "This server has no record of the earlier session, so you would be starting a new one.");
  } else if (!answer.error) {
    if (answer.token) adopt(answer.token);
    view = answer;
    if (!quiet) notify("");
    if (view.saved && !id) forget();
  } else if (!quiet) {
    notify(`That did not work: ${answer.error}.`);
  }
  if (!quiet) trouble = Boolean(answer.error);
  if (answer.error || view.finished || (view.outcome && isPlaying()) || !(view.mode in TITLES)) running = false;
  if (view.outcome) events = [];
  busySince = view.busy ? (busySince ?? performance.now()) : null;
  render();
  return answer;
}

// For requests that may wait for the compiler. A second click meanwhile would begin a second session.
async function load(action, fields) {
  if (loading) return false;
  [loading, running, events] = [true, false, []];
  notify("Loading… The first time, this can take a minute.");
  render();
  const { error } = await send(action, fields);
  loading = false;
  running = !error && view.mode === "watch" && !view.finished;
  document.activeElement.blur();
  render();
  return !error;
}

async function watch(advice) {
  if (hostKey && !(token && !(await ask("view")).error)) {
    if (!(await load("join", () => ({ mode: "teach", key: hostKey })))) return;
  }
  await load("watch", () => ({ advice }));
}

function stepFields() {
  const now = performance.now();
  if (view.mode === "watch") return { frames: Number($("speed").value) };
  return {
    keys: events.splice(0, 100).map(({ time, ...event }) => ({ ...event, age: Math.max(now - time, 0) })),
    held: [...down].findLast(([, since]) => now - since > REPEAT_AFTER)?.[0] ?? "noop",
  };
}

async function keepTime() {
  for (let due = performance.now(); ; ) {
    if (running) await send("step", stepFields);
    // After a stall the clock starts afresh, so that the game never rushes to catch up.
    const ending = running && view.outcome && !view.busy;
    due = Math.max(due + 1000 / terms.fps, performance.now()) + (ending ? PAUSE_AT_ENDING : 0);
    await new Promise((resolve) => setTimeout(resolve, due - performance.now()));
  }
}

function prompt() {
  const outcome = OUTCOMES[view.outcome];
  const waited = busySince === null ? 0 : performance.now() - busySince;
  if (trouble) return "Paused. Press Enter to try again.";
  if (view.finished && view.mode === "tutorial") return "That was the tutorial. Press Enter for the real game.";
  if (view.finished) return view.outcome === "won" ? "Every level won!" : "No lives left.";
  if (running && (waited > BUSY_AFTER || !view.board)) {
    return `The agent is thinking (${Math.floor(waited / 1000)} s). Starting up can take a minute or two.`;
  }
  if (running) return outcome ?? (isPlaying() ? "Running out of time costs a life." : "Enter pauses.");
  if (outcome) return `${outcome} Press Enter to go on.`;
  return view.frame || !isPlaying() ? "Paused. Press Enter to go on." : "Press Enter or an arrow key to begin.";
}

const shown = {};
// Rebuilding a part that has not changed would lose the reader's selection in it.
function fill(name, data, build) {
  if (shown[name] !== (shown[name] = JSON.stringify(data))) $(name).replaceChildren(...build(data));
}

function render() {
  const inGame = view.mode in TITLES;
  const watching = view.mode === "watch";
  for (const name of ["menu", "teach"]) $(name).hidden = view.mode !== name;
  for (const name of ["tutorial", "play", "continue", "watch", "watch-mine"]) $(name).disabled = loading;
  $("earlier").hidden = !remembered();
  $("game").hidden = $("leave").hidden = !inGame;
  $("pause").hidden = !inGame || (view.finished && !trouble && view.mode !== "tutorial");
  $("title").textContent = TITLES[view.mode] ?? "";
  if (!inGame) return;
  const { board } = view;
  const held = Object.entries(board?.held ?? {}).map(([color, number]) => `${number} ${color.toLowerCase()}`);
  const texts = {
    level: board && `Level ${view.level} of ${view.levels}`,
    lives: board && `Lives ${view.lives}`,
    time: board && `Time left ${clock(view.frames_left / terms.fps)}`,
    score: board && `Score ${view.score}`,
    held: held.length ? `Holding ${held.join(", ")}` : "",
    pause: running ? "Pause" : "Go on",
    prompt: prompt(),
    "message-title": MESSAGE_TITLES[view.mode],
    message: view.message,
    goal: view.goal,
    written: view.written,
  };
  for (const [name, text] of Object.entries(texts)) fill(name, text ?? "", (value) => [value]);
  $("prompt").classList.toggle("waiting", !running || Boolean(view.outcome));
  $("message-card").hidden = !view.message;
  $("write").hidden = !(view.mode === "play" && view.finished);
  if (!$("write").hidden) box.show(view);
  $("written-card").hidden = !view.written;
  $("keys").hidden = watching;
  $("mind").hidden = $("speed-control").hidden = !watching;
  const colors = board?.colors ?? {};
  fill("legend", colors, () => Object.keys(colors).map((name) => make("li", "", swatch(colors[name]), name.toLowerCase())));
  fill("trust", view.teachers ?? [], (teachers) => teachers.flatMap(describeTeacher));
  fill("beliefs", view.beliefs ?? [], (groups) => groups.map((group) => describeColor(group, colors)));
  $("board").hidden = !board;
  if (board) drawBoard($("board"), board, $("labels").checked);
}

function pause() {
  for (const key of down.keys()) release(key, performance.now());
  running = false;
  render();
}

async function goOnOrPause() {
  if (loading) return;
  if (running) return pause();
  if (trouble) {
    // The game may have moved on, or back, so the player sees where it stands before it runs.
    await load("view");
  } else if (view.finished) {
    if (view.mode === "tutorial") await load("play");
  } else if (view.outcome && isPlaying()) {
    await load("step");
  } else {
    running = true;
    render();
  }
}

function release(key, time) {
  if (down.delete(key) && !view.outcome) events.push({ key, down: false, time });
}

function askToLeave() {
  pause();
  let question = "Leave the game? Your play so far is kept, and you can go on with it later in this browser.";
  if (view.mode === "watch") question = "Stop watching? The agent's game is not kept.";
  else if (view.mode === "play" && view.finished) {
    question = box.isSaved ? "Leave? Your play and your message are saved." : "Leave? What you have written is not saved as your message yet.";
  }
  $("question").textContent = question;
  $("confirm").showModal();
}

async function leave() {
  $("confirm").close();
  if (view.mode === "watch") return load("unwatch");
  await ask("view"); // after any request that is still under way
  adopt(null);
  [view, trouble] = [{ mode: "menu" }, false];
  notify("");
  render();
}

addEventListener("keydown", (event) => {
  const key = isPlaying() && !view.finished && KEYS[event.key];
  const inDialog = $("confirm").open;
  if (event.repeat && (inDialog || event.target.matches("button")) && ["Enter", " "].includes(event.key)) event.preventDefault();
  if (inDialog || !(view.mode in TITLES) || event.target.matches("textarea") || event.altKey || event.metaKey || event.ctrlKey) return;
  if (!key && event.key !== "Enter") return;
  // While a person's game runs, its keys are the game's, wherever a stray Tab has put the focus.
  if (running && isPlaying()) event.target.blur();
  else if (event.target.matches("button") && ["Enter", " "].includes(event.key)) return;
  event.preventDefault();
  if (event.repeat) return;
  if (!key) return goOnOrPause();
  if (view.outcome || trouble || loading) return;
  running ||= view.frame === 0;
  if (running) {
    down.set(key, event.timeStamp);
    events.push({ key, down: true, time: event.timeStamp });
  }
});
addEventListener("keyup", (event) => release(KEYS[event.key], event.timeStamp));
addEventListener("blur", () => isPlaying() && pause());
document.addEventListener("visibilitychange", () => document.hidden && isPlaying() && pause());
addEventListener("hashchange", () => location.reload());
new ResizeObserver(render).observe($("screen"));

const on = (name, type, handler) => $(name).addEventListener(type, handler);
for (const mode of ["tutorial", "play"]) on(mode, "click", () => load("join", () => ({ mode, id })));
on("continue", "click", () => (adopt(remembered()), load("resume")));
on("watch", "click", () => watch($("advice").value));
on("watch-mine", "click", () => watch(view.saved));
on("pause", "click", (event) => (event.detail && $("pause").blur(), goOnOrPause()));
on("leave", "click", askToLeave);
on("stay", "click", () => $("confirm").close());
on("go", "click", leave);
on("confirm", "close", () => $("leave").blur());
on("labels", "change", render);
on("advice", "input", () => {
  inTab.set("advice", $("advice").value);
  count($("advice"), $("advice-count"), terms.max_length);
});

if (terms.error) {
  notify(`That did not work: ${terms.error}. Reload the page to try again.`);
} else {
  $("terms").textContent = `Levels to win: ${terms.levels}. Lives: ${terms.lives}. Lose as few as you can.`
    + ` Each try at a level has a time limit of ${clock(terms.seconds)} (minutes and seconds), and running out costs a life.`;
  $("advice").value = inTab.get("advice") ?? terms.heard;
  count($("advice"), $("advice-count"), terms.max_length);
  view = { mode: hostKey ? "teach" : "menu" };
  if (token) {
    adopt(token);
    const start = view;
    view = { mode: "loading" };
    if (!(await load("resume")) && view.mode === "loading") view = start;
  }
  render();
  keepTime();
}
