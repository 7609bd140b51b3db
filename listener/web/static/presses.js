// Sends the forms in #live. Every press is sent, with what its card showed at that moment, and every answer is told.
import { forgetSent, hasDrafts } from "./drafts.js";
import { tell } from "./frame.js";
import { wasAimedElsewhere } from "./redraw.js";
import { refresh, show } from "./refresh.js";
import { send } from "./server.js";

const NO_ANSWER = "No answer came, so that may not have been stored. Look, then try again.";

// Presses whose requests overlap. They are told together, so that a success never hides a refusal.
let round = [];

function tellRound() {
  const answered = round.filter((press) => press.answer);
  const words = answered.map(({ answer, done, part }) => {
    const which = round.length > 1 && part.ariaLabel ? `${part.ariaLabel}: ` : "";
    return answer.page ? done : which + (answer.problem ?? NO_ANSWER);
  });
  tell(words.join(" "), answered.some((press) => !press.answer.page));
}

async function finishRound() {
  const presses = round.splice(0);
  const parts = presses.map((press) => press.part);
  // Answers can come in any order, so only a lone one is known to be the latest.
  if (presses.length === 1 && presses[0].answer.page) show(presses[0].answer, parts);
  else await refresh(true, parts);
  for (const { button } of presses) button.ariaBusy = null;
}

async function act(form, button) {
  const part = form.closest("#live > *");
  const body = new URLSearchParams(new FormData(form, button));
  // One card's presses keep their order.
  const ahead = round.findLast((other) => other.part.id === part.id)?.sent;
  const sent = Promise.resolve(ahead).then(() => send(form.action, body));
  const press = { part, button, sent, done: button.dataset.done ?? form.dataset.done };
  round.push(press);
  button.ariaBusy = "true";
  press.answer = await sent;
  if (press.answer.page) forgetSent(form, body);
  if (press.answer.page && "leaves" in part.dataset) return location.assign(press.answer.address);
  tellRound();
  if (round.every((each) => each.answer)) await finishRound();
}

document.addEventListener("submit", (event) => {
  if (!event.target.matches("#live .act")) return;
  event.preventDefault();
  const button = event.submitter ?? event.target.querySelector("button");
  if (!button.ariaBusy) act(event.target, button);
});

// A tap that was aimed before the page moved, or the second half of a double click, must not label someone else.
document.addEventListener("click", (event) => {
  const button = event.target.closest("#live .act button");
  if (button && (event.detail > 1 || (event.detail === 1 && wasAimedElsewhere(button, event)))) {
    event.preventDefault();
    if (event.detail === 1) tell("The page had just moved, so nothing was done. Look, then press again.", true);
  }
});

addEventListener("beforeunload", (event) => {
  if (hasDrafts() || round.some((press) => !press.answer && press.part.isConnected)) event.preventDefault();
});
