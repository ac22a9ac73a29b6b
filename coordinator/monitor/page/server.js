// Requests to the coordinator.

const PATIENCE_MS = 4000;

// A stamp has 64 bits, and a number here only 53, so its digits are kept.
const parse = (text) =>
  JSON.parse(text, (key, value, context) => (key === "stamp" ? (context?.source ?? value) : value));

// Null while the coordinator is starting. The header has a single run wait for the page to see its end.
export async function get(path) {
  const response = await fetch(path, { headers: { "Statgrove-Page": "1" }, signal: AbortSignal.timeout(PATIENCE_MS) });
  const text = await response.text();
  return text === "starting\n" ? null : parse(text);
}

// A question about what the status leaves out. One request is under way at a time, for the latest text.
export class Lookup {
  #path;
  #onAnswer;
  #wanted = "";
  #isAsking = false;
  #latest = {};

  constructor(path, onAnswer) {
    this.#path = path;
    this.#onAnswer = onAnswer;
  }

  // Undefined until it has come.
  answerTo(text) {
    if (text !== this.#wanted) this.ask(text);
    return text === this.#latest.text ? this.#latest.answer : undefined;
  }

  async ask(text = this.#wanted) {
    this.#wanted = text;
    if (!text || this.#isAsking) return;
    this.#isAsking = true;
    try {
      this.#latest = { text, answer: await get(this.#path + encodeURIComponent(text.toWellFormed())) };
    } catch {
      // The next refresh asks again.
    }
    this.#isAsking = false;
    if (text === this.#wanted) this.#onAnswer();
    else this.ask();
  }
}
