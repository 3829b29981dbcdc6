// Every page works without this script. It adds what only a browser knows or can do.
const language = document.documentElement.lang;
const clock = new Intl.DateTimeFormat(language, { month: "short", day: "numeric", hour: "numeric", minute: "2-digit", second: "2-digit" });

function localize(root) {
  for (const time of root.querySelectorAll("time")) {
    time.title = time.textContent;
    time.textContent = clock.format(new Date(time.dateTime));
  }
}

document.addEventListener("click", async ({ target }) => {
  const button = target.closest("[data-copy]");
  if (!button) return;
  const source = document.getElementById(button.dataset.copy);
  getSelection().selectAllChildren(source); // which is left for the reader to copy, where the clipboard is not ours
  await navigator.clipboard?.writeText(source.textContent).then(() => (button.textContent = button.dataset.copied), () => {});
});

// Choosing single events means not all of them.
document.addEventListener("change", ({ target }) => {
  if (target.name !== "types" || !target.checked) return;
  for (const box of target.form.querySelectorAll("[name=types]")) if ((box.value === "*") !== (target.value === "*")) box.checked = false;
});

const dialog = document.querySelector("dialog");
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (!form.dataset.confirm) return;
  event.preventDefault();
  dialog.querySelector("p").textContent = form.dataset.confirm;
  dialog.returnValue = "";
  dialog.onclose = () => dialog.returnValue === "yes" && form.submit();
  dialog.showModal();
});

// A live part is replaced when the server's differs, unless the reader is selecting text in it.
const shown = new Map([...document.querySelectorAll("[data-live]")].map((part) => [part.id, part.innerHTML]));
async function refresh() {
  if (!document.hidden && !dialog.open) {
    const response = await fetch(document.body.dataset.address).catch(() => null);
    if (response?.redirected || response?.status < 500 && !response.ok) return void (document.getElementById("ended").hidden = false);
    const fresh = new DOMParser().parseFromString((await response?.text()) ?? "", "text/html");
    for (const [id, html] of shown) {
      const part = document.getElementById(id), next = fresh.getElementById(id), selection = getSelection();
      const busy = !selection.isCollapsed && part.contains(selection.anchorNode);
      if (!next || next.innerHTML === html || busy) continue;
      shown.set(id, next.innerHTML);
      const focused = part.contains(document.activeElement) && document.activeElement;
      part.replaceChildren(...next.childNodes);
      if (focused) [...part.querySelectorAll(focused.localName)].find((one) => one.isEqualNode(focused))?.focus({ preventScroll: true });
      localize(part);
    }
  }
  setTimeout(refresh, 2000);
}
if (shown.size) setTimeout(refresh, 1000);
localize(document);
