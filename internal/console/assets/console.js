// Every page works without this script. It adds only what a browser alone knows or can do.
//
// The templates ask for each feature with an attribute:
//
//   data-copy         A click copies the text of the element with this id, or what the link points to.
//   data-save         A click saves what the link points to under this file name.
//   data-confirm      The form, or its button, asks this question before it is sent.
//   data-outdates     A change to the form hides the element with this id.
//   data-destination  The element shows only while this type of destination is chosen.
//   data-name         The question of data-confirm names this ticked box, or the row that has the button.
//   data-further      The link is followed in the background, and its page replaces the nearest element with an id.
//   data-live         The element is kept up to date. It needs an id.
//   data-follows      The element is kept up to date too, but only on a page that has a live element.

import { keepDrafts } from "./drafts.js";

const REQUEST_TIMEOUT_MS = 8_000;
const SEARCH_TIMEOUT_MS = 60_000;
const PREVIEW_DELAY_MS = 500;
const REPEATED_POST_WINDOW_MS = 15_000;
const FIRST_REFRESH_DELAY_MS = 1_000;
const REFRESH_INTERVAL_MS = 2_000;

const dialog = document.querySelector("dialog");

function byId(id) {
  return document.getElementById(id);
}

// Sends a request in the background. Returns null if no response arrives.
async function request(address, options) {
  try {
    return await fetch(address, {
      headers: { "Arauto-Refresh": "1" },
      signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
      ...options,
    });
  } catch {
    return null;
  }
}

// Parses a response as a page. Returns null if its body is empty or cannot be read.
async function readPage(response) {
  const html = await response.text().catch(() => "");
  return html ? new DOMParser().parseFromString(html, "text/html") : null;
}

// ---- Times and tables ----

function formatLocalTime(date) {
  const isThisYear = date.getFullYear() === new Date().getFullYear();
  return date.toLocaleString(document.documentElement.lang, {
    year: isThisYear ? undefined : "numeric",
    month: "short",
    day: "numeric",
    hour: "numeric",
    minute: "2-digit",
    second: "2-digit",
  });
}

function showLocalTimes(root) {
  for (const time of root.querySelectorAll("time[datetime]")) {
    time.title = time.textContent;
    time.textContent = formatLocalTime(new Date(time.dateTime));
  }
  for (const tooltip of root.querySelectorAll("title[data-at]")) {
    const localTime = formatLocalTime(new Date(tooltip.dataset.at));
    tooltip.textContent = tooltip.textContent.replace(/.* UTC/, localTime);
  }
}

// On a phone, the styles stack a row's cells and hide the table's head. So each cell needs its column's name.
function labelCells(root) {
  for (const cell of root.querySelectorAll("thead + tbody td:not(:first-child)")) {
    const headings = cell.closest("table").tHead.rows[0].cells;
    cell.dataset.label = headings[cell.cellIndex].textContent.trim();
  }
}

// Adapts HTML that has just come from the server.
function enhance(root) {
  showLocalTimes(root);
  labelCells(root);
}

// Formats a date in UTC, as an input of the type datetime-local expects it.
function toInputValue(date) {
  return date.toISOString().slice(0, "2006-01-02T15:04:05".length);
}

// The server reads and writes times in UTC. This makes an input show and take the visitor's own time.
function useLocalTime(input) {
  if (input.value) {
    const time = new Date(input.value + "Z");
    const offsetMs = time.getTimezoneOffset() * 60_000;
    input.defaultValue = toInputValue(new Date(time - offsetMs));
  }

  // The hint says that the time is in UTC.
  byId(input.id + "-notes").querySelector("small").remove();

  input.form.addEventListener("formdata", ({ formData }) => {
    if (input.value) {
      formData.set(input.name, toInputValue(new Date(input.value)));
    }
  });
}

// ---- Copying and saving ----

// Returns whether the browser allowed the copy.
// Unlike navigator.clipboard, this way works over plain HTTP and in another site's frame.
function writeClipboard(text) {
  const onCopy = (event) => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", onCopy);
  const isCopied = document.execCommand("copy");
  document.removeEventListener("copy", onCopy);
  return isCopied;
}

function copyText(control, text) {
  const isCopied = writeClipboard(text);
  byId("uncopied").hidden = isCopied;
  if (isCopied) {
    control.textContent = control.dataset.copied;
  }
}

function saveFile(name, blob) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(blob);
  link.download = name;
  link.click();
}

async function onCopyOrSaveClick(event) {
  const control = event.target.closest("[data-copy], [data-save]");
  if (!control) return;
  event.preventDefault();

  if (!control.href) {
    copyText(control, byId(control.dataset.copy).textContent);
    return;
  }

  // In a frame, the browser's own download would not send the session's cookie. So the script fetches the link.
  const response = await request(control.href);
  if (!response?.ok || response.redirected) {
    location.assign(control.href); // That page shows the error, or asks the visitor to sign in.
    return;
  }
  if (control.dataset.save) {
    saveFile(control.dataset.save, await response.blob());
    return;
  }

  // The copy must be exact, and response.text() would drop a byte order mark.
  const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  copyText(control, decoder.decode(await response.arrayBuffer()));
}

// ---- The webhook form ----

function showChosenDestination() {
  const chosenType = byId("destination_type")?.value ?? "";
  for (const element of document.querySelectorAll("[data-destination]")) {
    element.hidden = element.dataset.destination !== chosenType;
  }
}

// The choice "all events" and a choice of specific events exclude each other.
function clearConflictingEvents(input) {
  const isAllEvents = input.name === "types" && input.value === "*";
  for (const checkbox of input.form.querySelectorAll("[name=types]")) {
    const isAllEventsBox = checkbox.value === "*";
    if (isAllEventsBox !== isAllEvents) {
      checkbox.checked = false;
    }
  }
  if (isAllEvents) {
    input.form.elements.events.value = "";
  }
}

let previewTimer;
let latestPreview = 0;

async function previewTransform(form) {
  latestPreview++;
  const thisPreview = latestPreview;

  const body = new URLSearchParams([...new FormData(form), ["preview", "transform"]]);
  const response = await request(form.action, { method: "POST", body });
  const page = response && (await readPage(response));

  // Responses can arrive out of order, and only the latest request's counts.
  if (thisPreview !== latestPreview) return;
  const results = page?.getElementById("transformed")?.childNodes ?? [];
  byId("transformed").replaceChildren(...results);
}

function onInput({ target: input }) {
  const { form, name } = input;
  if ((name === "types" && input.checked) || (name === "events" && input.value)) {
    clearConflictingEvents(input);
  }
  if (name === "destination_type") {
    showChosenDestination();
  }
  if (name.startsWith("transform_")) {
    clearTimeout(previewTimer);
    previewTimer = setTimeout(previewTransform, PREVIEW_DELAY_MS, form);
  }
  if (form.dataset.outdates) {
    byId(form.dataset.outdates)?.setAttribute("hidden", "");
  }
}

// ---- Sending forms ----

// isConfirmed is true only while a form is sent again, after the visitor has agreed in the dialog.
let isConfirmed = false;
// postedAt is when this page last posted a form, or 0 if it has not.
let postedAt = 0;

// Returns the names of the rows that a form would act on.
function namesOfTargets(form) {
  const row = form.closest("[data-name]");
  const targets = row ? [row] : [...form.querySelectorAll("[data-name]:checked")];
  return targets.map((target) => target.dataset.name);
}

function askToConfirm(question, form, submitter) {
  const names = namesOfTargets(form);
  const items = names.map((name) => Object.assign(document.createElement("li"), { textContent: name }));
  dialog.querySelector("p").textContent = question.replace("#", names.length);
  dialog.querySelector("ul").replaceChildren(...items);
  dialog.returnValue = "";
  dialog.onclose = () => {
    if (dialog.returnValue !== "yes") return;
    isConfirmed = true;
    form.requestSubmit(submitter);
    isConfirmed = false;
  };
  dialog.showModal();
  placeDialogNear(submitter ?? form);
}

// A frame may be much taller than the screen, so its middle may be out of sight. The pressed button is not.
function placeDialogNear(control) {
  if (parent === window) return;
  const centredTop = control.getBoundingClientRect().top - dialog.offsetHeight / 2;
  dialog.style.marginTop = `${Math.max(0, Math.min(centredTop, innerHeight - dialog.offsetHeight))}px`;
}

function onSubmit(event) {
  const { target: form, submitter } = event;
  const question = submitter?.dataset.confirm ?? form.dataset.confirm;
  if (question && !isConfirmed) {
    event.preventDefault();
    askToConfirm(question, form, submitter);
    return;
  }
  if (form.method !== "post") return;

  // On a double click, the second post would make the browser drop the response to the first.
  if (Date.now() - postedAt < REPEATED_POST_WINDOW_MS) {
    event.preventDefault();
    return;
  }
  postedAt = Date.now();
}

// The browser can restore a page with its variables after Back, and its forms must then work again.
function onPageShow({ persisted }) {
  postedAt = 0;
  if (!persisted) return;

  // A list or a count is the result of the values that the page came with, so its form must show those.
  for (const form of document.querySelectorAll("form:not([method])")) {
    form.reset();
    byId(form.dataset.outdates)?.removeAttribute("hidden");
  }
}

// ---- Live parts ----

// serverHTML holds, by id, the HTML that the server last gave for each part. The page's own copy has been enhanced.
const serverHTML = new Map();
let refreshedAt = new Date();

// Returns a part's HTML without the random field "once", which differs in every response.
function comparableHTML(part) {
  return part.innerHTML.replaceAll(/name="once" value="\w+"/g, "");
}

// Reports whether replacing a part would disturb what the visitor is doing.
function isVisitorBusy() {
  const hasPointer = matchMedia("(hover: hover)").matches;
  const isPointingAtList = hasPointer && document.querySelector("[data-live] tbody:hover") !== null;
  const hasTickedRows = document.querySelector("[data-live] :checked") !== null;
  const hasSelectedText = !getSelection().isCollapsed;
  return isSendingForm() || isPointingAtList || hasTickedRows || hasSelectedText;
}

function isSendingForm() {
  return dialog.open || postedAt > 0;
}

// Replaces a part's content. If the focus was inside, it moves to the same element of the new content.
function replacePart(freshPart) {
  const part = byId(freshPart.id);
  const focused = part.contains(document.activeElement) ? document.activeElement : null;

  serverHTML.set(part.id, comparableHTML(freshPart));
  part.replaceChildren(...freshPart.childNodes);

  if (focused) {
    const candidates = [...part.querySelectorAll(focused.localName)];
    const sameElement = candidates.find((element) => element.isEqualNode(focused));
    sameElement?.focus({ preventScroll: true });
  }
  enhance(part);
}

function updateParts(freshPage) {
  const changedParts = [];
  for (const [id, html] of serverHTML) {
    const freshPart = freshPage.getElementById(id);
    if (freshPart && comparableHTML(freshPart) !== html) {
      changedParts.push(freshPart);
    }
  }

  const isBusy = isVisitorBusy();
  const areUpdatesWaiting = isBusy && changedParts.length > 0;
  byId("waiting").hidden = !areUpdatesWaiting || isSendingForm();
  if (!isBusy) {
    changedParts.forEach(replacePart);
  }
}

// Fetches the page again and updates its live parts. Returns false if the session has ended or the page is gone.
async function refresh() {
  const response = await request(document.body.dataset.address);
  if (response?.redirected || response?.status === 403 || response?.status === 404) {
    byId("ended").hidden = false;
    keepDrafts(); // The notice asks for a reload.
    return false;
  }

  const freshPage = response?.ok ? await readPage(response) : null;
  if (freshPage) {
    refreshedAt = new Date();
    updateParts(freshPage);
  }

  const staleNotice = byId("stale");
  staleNotice.hidden = freshPage !== null;
  staleNotice.querySelector("time").textContent = formatLocalTime(refreshedAt);
  return true;
}

async function keepRefreshing() {
  if (!document.hidden) {
    const canContinue = await refresh();
    if (!canContinue) return;
  }
  setTimeout(keepRefreshing, REFRESH_INTERVAL_MS);
}

// This must run before the page is enhanced, because it remembers the HTML as the server sent it.
function startLiveParts() {
  for (const part of document.querySelectorAll("[data-live], [data-follows]")) {
    serverHTML.set(part.id, comparableHTML(part));
  }
  if (document.querySelector("[data-live]") && document.body.dataset.address) {
    setTimeout(keepRefreshing, FIRST_REFRESH_DELAY_MS);
  }
}

// ---- Searches ----

// One request searches only so far. This asks for more until something is found, or nothing is left.
async function keepLooking() {
  const link = document.querySelector("[data-further]");
  if (!link) return;
  const part = link.closest("[id]");

  part.ariaBusy = "true";
  const response = await request(link.href, { signal: AbortSignal.timeout(SEARCH_TIMEOUT_MS) });
  const page = response?.ok && !response.redirected ? await readPage(response) : null;
  part.ariaBusy = null;
  if (!page) return; // The link stays, so the visitor can go on.

  part.replaceChildren(...page.getElementById(part.id).childNodes);
  enhance(part);
  await keepLooking();
}

// ---- Start ----

document.addEventListener("click", onCopyOrSaveClick);
document.addEventListener("input", onInput);
document.addEventListener("submit", onSubmit);
window.addEventListener("pageshow", onPageShow);

document.querySelectorAll("[type=datetime-local]").forEach(useLocalTime);
startLiveParts();
showChosenDestination();
enhance(document);
keepLooking();
