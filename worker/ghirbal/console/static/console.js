// The queue page. The server renders every card; this sends the keys and keeps the list of steps to undo.

const [cards, status, undoButton, filters, unblurred] = ["cards", "status", "undo", "filters", "unblurred"].map(
  (id) => document.getElementById(id),
);
const viewer = cards.dataset.viewer;
const steps = JSON.parse(sessionStorage.steps ?? "[]");
const card = () => cards.querySelector("[data-decision]");
let busy = false;

function tell(sentence, failed = false) {
  status.textContent = sentence;
  status.classList.toggle("failed", failed);
}

async function send(action, fields = {}) {
  const body = new URLSearchParams({ viewer, ...fields });
  // Not a relative address: fetch refuses one when the page's own has a name and password in it.
  const address = `${location.origin}/queue/${action}${location.search}`;
  const response = await fetch(address, { method: "POST", body }).catch(() => {
    throw new Error(status.dataset.offline);
  });
  if (response.ok) return response;
  throw Object.assign(new Error(await response.text()), { stale: response.status === 409 });
}

// One step at a time, so that a second key press cannot land on a card that nobody has seen.
async function step(work) {
  if (busy) return;
  busy = cards.ariaBusy = true;
  try {
    await work?.().catch((error) => {
      if (!error.stale) throw error;
      tell(error.message, true);
    });
    cards.replaceChildren(...(await nextCard()));
    if (unblurred.checked && card()) actions.reveal();
  } catch (error) {
    tell(error.message, true);
  }
  sessionStorage.steps = JSON.stringify(steps.slice(-50));
  undoButton.disabled = !steps.length;
  busy = cards.ariaBusy = false;
}

async function nextCard() {
  try {
    const page = await (await send("next")).text();
    return document.createRange().createContextualFragment(page).childNodes;
  } catch (error) {
    return [Object.assign(document.createElement("p"), { className: "notice", textContent: error.message })];
  }
}

async function judge(label) {
  const { decision } = card().dataset;
  tell(status.dataset.saving);
  const { verdict, reviewed_at } = await (await send("verdict", { decision, label })).json();
  steps.push({ decision, reviewed_at });
  tell(status.dataset[verdict]);
}

const actions = {
  offensive: () => step(() => judge(card().querySelector(":checked").value)),
  harmless: () => step(() => judge("harmless")),
  skip: () =>
    step(async () => {
      const { decision } = card().dataset;
      await send("skip", { decision });
      steps.push({ decision });
      tell(status.dataset.skipped);
    }),
  undo: () =>
    step(async () => {
      const last = steps.pop();
      await send(last.reviewed_at ? "withdraw" : "unskip", last).catch((error) => {
        if (!error.stale) steps.push(last);
        throw error;
      });
      tell(status.dataset.undone);
    }),
  async reveal() {
    const shown = card();
    if (!shown.classList.toggle("revealed") || shown.dataset.explained) return;
    shown.dataset.explained = true;
    const words = await fetch(`${location.origin}/queue/words?decision=${shown.dataset.decision}`);
    if (words.ok) shown.querySelector(".post").innerHTML = await words.text();
  },
};

addEventListener("click", (event) => actions[event.target.closest("[data-do]")?.dataset.do]?.());
addEventListener("keydown", (event) => {
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey || event.target.matches("select")) return;
  // On an Arabic layout, and for the digits on a French one, the key's place stands for its letter.
  const key = /^[a-z0-9]$/i.test(event.key) ? event.key : event.code.match(/^(?:Key|Digit)(.)$/)?.[1];
  if (key) document.querySelector(`[data-key="${key.toLowerCase()}"]`)?.click();
});

unblurred.checked = sessionStorage.unblurred === "true";
filters.addEventListener("change", async (event) => {
  if (event.target === unblurred) {
    sessionStorage.unblurred = unblurred.checked;
    if (card() && card().classList.contains("revealed") !== unblurred.checked) actions.reveal();
  } else {
    await send("release").catch(() => {});
    filters.submit();
  }
});

addEventListener("pageshow", () => step());
addEventListener("pagehide", () =>
  navigator.sendBeacon(`${location.origin}/queue/release`, new URLSearchParams({ viewer })),
);
setInterval(() => card() || document.hidden || step(), 2000);
