// Checks a text without leaving the page, so that no failure can lose what was typed.

const form = document.getElementById("try");

form.addEventListener("submit", async (event) => {
  if (event.submitter.id !== "check") return;
  event.preventDefault();
  const body = new URLSearchParams(new FormData(form));
  const response = await fetch(`${location.origin}/try`, { method: "POST", body }).catch(() => null);
  const page = new DOMParser().parseFromString((await response?.text().catch(() => "")) ?? "", "text/html");
  const textContent = response?.status === 413 ? form.dataset.long : form.dataset.failed;
  const failure = Object.assign(document.createElement("p"), { className: "notice", role: "alert", textContent });
  document.getElementById("result").replaceChildren(...(page.getElementById("result")?.childNodes ?? [failure]));
});
