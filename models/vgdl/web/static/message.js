// The box in which a participant writes advice. It always says whether what is in it has been saved.

import { $ } from "./board.js";
import { inBrowser, token } from "./link.js";

const DRAFT_AFTER = 300; // milliseconds without typing

// Shows a box's length against the limit, and returns the reason to refuse it, if there is one.
export function count(box, counter, limit) {
  const length = [...box.value].length;
  const [used, most] = [length, limit].map((number) => number.toLocaleString("en"));
  counter.textContent = `${used} of ${most} characters`;
  counter.classList.toggle("problem", length > limit);
  return length > limit ? `the message has ${used} characters; the limit is ${most}` : "";
}

export class MessageBox {
  #send; #limit; #timer;
  #owner = null; // the token whose text is in the box
  #saved = null;
  #refusal = "";

  constructor(send, limit) {
    [this.#send, this.#limit] = [send, limit];
    $("text").addEventListener("input", () => this.#edit());
    $("save").addEventListener("click", () => this.#save());
  }

  show({ saved, draft }) {
    if (this.#owner !== token) {
      $("text").value = inBrowser.get(`draft:${token}`) ?? draft ?? saved ?? "";
      [this.#owner, this.#refusal] = [token, ""];
    }
    this.#saved = saved;
    // The browser keeps a copy only of what the server lacks.
    if ($("text").value === (draft ?? saved)) inBrowser.set(`draft:${token}`, null);
    this.#render();
  }

  get isSaved() {
    return $("text").value.trim() === this.#saved?.trim();
  }

  #edit() {
    inBrowser.set(`draft:${this.#owner}`, $("text").value);
    this.#refusal = "";
    this.#render();
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#owner === token && this.#post("draft"), DRAFT_AFTER);
  }

  #post(action) {
    return this.#send(action, () => ({ message: $("text").value }), { quiet: true });
  }

  async #save() {
    clearTimeout(this.#timer);
    this.#refusal = count($("text"), $("count"), this.#limit) || ((await this.#post("message")).error ?? "");
    if (this.#refusal) this.#post("draft");
    else if (this.isSaved) inBrowser.set(`draft:${this.#owner}`, null);
    this.#render();
    $("saved").scrollIntoView({ block: "nearest" });
  }

  #render() {
    count($("text"), $("count"), this.#limit);
    const hasOlder = this.#saved !== null && !this.isSaved;
    let status = $("text").value || hasOlder ? "Not saved yet." : "";
    if (this.isSaved) status = "Saved. Thank you! You may close this page.";
    if (this.#refusal) status = `Not saved: ${this.#refusal}.`;
    $("saved").textContent = status;
    $("saved").classList.toggle("problem", Boolean(this.#refusal));
    $("saved-text").textContent = hasOlder ? `Your earlier message stands: ${this.#saved}` : "";
    $("watch-mine").hidden = !this.isSaved;
  }
}
