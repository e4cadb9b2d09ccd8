// The queue page. The server renders every card; this sends the keys and keeps the list of steps to undo.

// Longer than a double click, and shorter than anybody needs to read a card.
const PAUSE_MS = 600;

const [cards, status, undoButton, filters, unblurred] = ["cards", "status", "undo", "filters", "unblurred"].map(
  (id) => document.getElementById(id),
);
const viewer = cards.dataset.viewer;
const steps = JSON.parse(sessionStorage.undoable ?? "[]");
// The tab and filters, spelt the same however the page was reached.
const view = `?${new URLSearchParams(new FormData(filters))}`;
const card = () => cards.querySelector("[data-item]");
let busy = false;
let pause = null;
let marking = new AbortController();

function tell(sentence, failed = false) {
  status.textContent = sentence;
  status.classList.toggle("failed", failed);
}

async function send(action, fields = {}) {
  const body = new URLSearchParams(fields);
  body.set("viewer", viewer);
  // Not a relative address: fetch refuses one when the page's own has a name and password in it.
  const response = await fetch(`${location.origin}/queue/${action}${view}`, { method: "POST", body }).catch(() => {
    throw new Error(status.dataset.offline);
  });
  if (response.ok) return response;
  if (response.status === 401) location.assign(`${location.origin}/sign-in`);
  throw Object.assign(new Error(await response.text()), { stale: response.status === 409 });
}

// A card takes a verdict only once it has been on the screen for a moment in which nothing was pressed.
function startPause() {
  clearTimeout(pause);
  cards.ariaBusy = true;
  pause = setTimeout(() => {
    pause = null;
    cards.ariaBusy = busy;
  }, PAUSE_MS);
}

async function step(work) {
  if (busy) return;
  busy = cards.ariaBusy = true;
  marking.abort();
  try {
    await work?.().catch((error) => {
      if (!error.stale) throw error;
      tell(error.message, true);
    });
    cards.replaceChildren(...(await nextCard()));
    if (card()) {
      if (cards.getBoundingClientRect().top < 0) cards.scrollIntoView();
      if (unblurred.checked) actions.reveal();
      startPause();
    }
  } catch (error) {
    tell(error.message, true);
  }
  sessionStorage.undoable = JSON.stringify(steps.slice(-50));
  undoButton.disabled = !steps.length;
  busy = false;
  cards.ariaBusy = pause !== null;
}

const stepOnceSeen = (work) => (pause === null ? step(work) : startPause());

async function nextCard() {
  try {
    const page = await (await send("next")).text();
    return document.createRange().createContextualFragment(page).childNodes;
  } catch (error) {
    return [Object.assign(document.createElement("p"), { className: "notice", textContent: error.message })];
  }
}

async function judge(label) {
  const { item, kind } = card().dataset;
  const harms = [...card().querySelectorAll("[name=harm]:checked")].map((box) => ["harm", box.value]);
  // Listed before it is sent: a verdict that is not confirmed may still arrive, and Z must undo that one.
  if (steps.at(-1)?.item === item) steps.pop();
  steps.push({ undo: "withdraw", item, view });
  tell(status.dataset.saving);
  const response = await send("verdict", [["item", item], ["label", label], ...harms]).catch((error) => {
    if (error.stale) steps.pop();
    throw error;
  });
  const { verdict, outcome, reviewed_at } = await response.json();
  steps.at(-1).reviewed_at = reviewed_at;
  tell(status.dataset[kind === "flags" ? verdict : outcome]);
}

const actions = {
  offensive: () => stepOnceSeen(() => judge(card().querySelector("[name=label]:checked").value)),
  harmless: () => stepOnceSeen(() => judge("harmless")),
  skip: () =>
    stepOnceSeen(async () => {
      const { item } = card().dataset;
      await send("skip", { item });
      steps.push({ undo: "unskip", item, view });
      tell(status.dataset.skipped);
    }),
  undo() {
    if (busy || !steps.length) return;
    // The card comes back under the tab and filters that it was judged in.
    if (steps.at(-1).view !== view) {
      sessionStorage.undoOnArrival = true;
      return location.assign(`${location.origin}/${steps.at(-1).view}`);
    }
    return step(async () => {
      const last = steps.pop();
      await send(last.undo, last).catch((error) => {
        // An undo that was not confirmed may have arrived, and changed the verdict's time.
        if (!error.stale) steps.push({ undo: last.undo, item: last.item, view });
        throw error;
      });
      tell(status.dataset.undone);
    });
  },
  async reveal() {
    const shown = card();
    if (!shown.classList.toggle("revealed") || shown.dataset.explained) return;
    shown.dataset.explained = true;
    // Browsers open six connections at most, so a slow answer is abandoned with its card.
    marking = new AbortController();
    const address = `${location.origin}/queue/words?item=${shown.dataset.item}`;
    const words = await fetch(address, { signal: marking.signal })
      .then((response) => response.ok && response.text())
      .catch(() => false);
    if (words) shown.querySelector(".post").innerHTML = words;
  },
};

addEventListener("click", (event) => {
  const action = event.target.closest("[data-do]")?.dataset.do;
  // A system may be set to take slower clicks as a double one.
  if (event.detail < 2 || action === "reveal") actions[action]?.();
});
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

addEventListener("pageshow", () => {
  const undoing = sessionStorage.undoOnArrival && steps.at(-1)?.view === view;
  sessionStorage.removeItem("undoOnArrival");
  return undoing ? actions.undo() : step();
});
addEventListener("pagehide", () =>
  navigator.sendBeacon(`${location.origin}/queue/release`, new URLSearchParams({ viewer })),
);
setInterval(() => card() || document.hidden || step(), 2000);
