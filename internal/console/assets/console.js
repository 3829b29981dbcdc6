// Every page works without this script. It adds what only a browser knows or can do.
const language = document.documentElement.lang;
const byId = (id) => document.getElementById(id);
const parse = (html) => new DOMParser().parseFromString(html, "text/html");
const ask = (address, options) => fetch(address, { headers: { "Arauto-Refresh": "1" }, signal: AbortSignal.timeout(8000), ...options });

function local(date) {
  const year = date.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  return date.toLocaleString(language, { year, month: "short", day: "numeric", hour: "numeric", minute: "2-digit", second: "2-digit" });
}

function enhance(root) {
  for (const time of root.querySelectorAll("time[datetime]")) {
    time.title = time.textContent;
    time.textContent = local(new Date(time.dateTime));
  }
  for (const tip of root.querySelectorAll("title[data-at]")) tip.textContent = tip.textContent.replace(/.* UTC/, local(new Date(tip.dataset.at)));
  // On a phone a row is stacked, and each cell says which column it is.
  for (const cell of root.querySelectorAll("thead + tbody td:not(:first-child)")) cell.dataset.label = cell.closest("table").tHead.rows[0].cells[cell.cellIndex].textContent;
}

// The address has times in UTC, and the form shows them in the visitor's own.
for (const input of document.querySelectorAll("[type=datetime-local]")) {
  const given = new Date(input.value + "Z");
  if (input.value) input.value = new Date(given - given.getTimezoneOffset() * 60_000).toISOString().slice(0, 19);
  byId(input.id + "-notes").querySelector("small").remove();
  input.form.addEventListener("formdata", ({ formData }) => input.value && formData.set(input.name, new Date(input.value).toISOString().slice(0, 19)));
}

// Unlike navigator.clipboard, this works over plain HTTP and in another site's frame.
function copy(text) {
  const put = (event) => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", put);
  const isCopied = document.execCommand("copy");
  document.removeEventListener("copy", put);
  return isCopied;
}

document.addEventListener("click", async (event) => {
  const control = event.target.closest("[data-copy], [data-save]");
  if (!control) return;
  event.preventDefault();
  // A frame's own download goes without the session's cookie, so the script fetches it.
  const response = control.href && (await ask(control.href).catch(() => null));
  if (control.href && (!response?.ok || response.redirected)) return location.assign(control.href);
  if (control.dataset.save) return Object.assign(document.createElement("a"), { href: URL.createObjectURL(await response.blob()), download: control.dataset.save }).click();
  const text = response ? new TextDecoder("utf-8", { ignoreBOM: true }).decode(await response.arrayBuffer()) : byId(control.dataset.copy).textContent;
  if ((byId("uncopied").hidden = copy(text))) control.textContent = control.dataset.copied;
});

function showDestination() {
  for (const part of document.querySelectorAll("[data-destination]")) part.hidden = part.dataset.destination !== (byId("destination_type")?.value ?? "");
}

let previewTimer, lastPreview;
async function previewTransform(form) {
  const body = (lastPreview = new URLSearchParams([...new FormData(form), ["preview", "transform"]]));
  const fresh = await ask(form.action, { method: "POST", body }).then((response) => response.text(), () => "");
  if (body === lastPreview) byId("transformed").replaceChildren(...(parse(fresh).getElementById("transformed")?.childNodes ?? []));
}

document.addEventListener("input", ({ target }) => {
  const { form, name } = target;
  // Choosing some events means not all of them, and the other way round.
  if (name === "types" && target.checked || name === "events" && target.value) {
    const isAll = name === "types" && target.value === "*";
    for (const box of form.querySelectorAll("[name=types]")) if ((box.value === "*") !== isAll) box.checked = false;
    if (isAll) form.elements.events.value = "";
  }
  if (name === "destination_type") showDestination();
  if (name.startsWith("transform_")) {
    clearTimeout(previewTimer);
    previewTimer = setTimeout(previewTransform, 500, form);
  }
  if (form.dataset.outdates) byId(form.dataset.outdates)?.remove();
});

const dialog = document.querySelector("dialog");
let isConfirmed = false, postedAt = 0;
document.addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  const question = submitter?.dataset.confirm ?? form.dataset.confirm;
  if (question && !isConfirmed) {
    event.preventDefault();
    dialog.querySelector("p").textContent = question.replace("#", form.querySelectorAll(":checked").length);
    dialog.returnValue = "";
    dialog.onclose = () => {
      if ((isConfirmed = dialog.returnValue === "yes")) form.requestSubmit(submitter);
      isConfirmed = false;
    };
    dialog.showModal();
  } else if (form.method === "post") { // the second click of two would drop the answer to the first
    if (Date.now() - postedAt < 15_000) event.preventDefault();
    else postedAt = Date.now();
  }
});
addEventListener("pageshow", () => (postedAt = 0));

// A live part is replaced when the server's differs, unless the reader is in the middle of something.
// One that follows is too, but is no reason to ask.
const contentOf = (part) => part.innerHTML.replaceAll(/name="once" value="\w+"/g, "");
const shown = new Map([...document.querySelectorAll("[data-live], [data-follows]")].map((part) => [part.id, contentOf(part)]));
let freshAt = new Date();

function isInUse() {
  const isPointing = matchMedia("(hover: hover)").matches && document.querySelector("[data-live] tbody:hover");
  return dialog.open || postedAt || isPointing || document.querySelector("[data-live] :checked") || !getSelection().isCollapsed;
}

function update(fresh) {
  const changed = [...shown].filter(([id, html]) => fresh.getElementById(id) && contentOf(fresh.getElementById(id)) !== html);
  byId("waiting").hidden = !(changed.length && isInUse()) || dialog.open || postedAt > 0;
  for (const [id] of isInUse() ? [] : changed) {
    const part = byId(id), next = fresh.getElementById(id);
    const focused = part.contains(document.activeElement) && document.activeElement;
    shown.set(id, contentOf(next));
    part.replaceChildren(...next.childNodes);
    if (focused) [...part.querySelectorAll(focused.localName)].find((one) => one.isEqualNode(focused))?.focus({ preventScroll: true });
    enhance(part);
  }
}

async function refresh() {
  if (!document.hidden) {
    const response = await ask(document.body.dataset.address).catch(() => null);
    if (response?.redirected || [403, 404].includes(response?.status)) return void (byId("ended").hidden = false);
    const html = response?.ok && (await response.text().catch(() => ""));
    if ((byId("stale").hidden = Boolean(html))) {
      freshAt = new Date();
      update(parse(html));
    }
    byId("stale").querySelector("time").textContent = local(freshAt);
  }
  setTimeout(refresh, 2000);
}

if (document.querySelector("[data-live]") && document.body.dataset.address) setTimeout(refresh, 1000);
showDestination();
enhance(document);
