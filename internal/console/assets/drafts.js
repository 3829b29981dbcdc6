// Keeps what a visitor has typed or ticked in a posted form, so that Back, an error or an ended session does not lose it.
//
// A draft is restored by each field's name and value, together with the version that the form showed. So a tick stays
// on its own delivery, and an edit of something that has changed since is rejected. Drafts are kept for this tab only.
//
//   data-secret          The input is left out of drafts.
//   data-keeps-drafts    The link leads to the same page, which gets its drafts back.
//   data-forgets-drafts  Sending a form in this element removes all drafts.
//   data-awaits-session  This page stands in for one whose session has ended.
//   data-shows-replaced  The element shows the text of its hidden input, and is hidden while that text is empty.
//   data-posted-from     This page is the response to a form of the page at this address.

const KEY_PREFIX = "arauto-draft ";
const SENT_KEY = KEY_PREFIX + "sent";
// A URL that has a password is a secret too.
const URL_WITH_PASSWORD = /^\s*\w+:\/\/[^/]*:[^/]*@/;
// Each page that the server sends has its own values for these fields.
const FRESH_FIELDS = ["csrf", "once", "count_token", "until"];
// A draft has a field of this name if a secret that the visitor typed was left out.
const SECRET_LEFT_OUT = "secret left out";

// A browser may forbid the storage, as in a frame, or it may be full. The forms then work without drafts.
function withStorage(use) {
  try {
    return use(sessionStorage);
  } catch {
    return null;
  }
}

function load(key) {
  return withStorage((storage) => JSON.parse(storage.getItem(key)));
}

function store(key, value) {
  withStorage((storage) => storage.setItem(key, JSON.stringify(value)));
}

function remove(key) {
  withStorage((storage) => storage.removeItem(key));
}

// Names a page or a form's target in the same way for every session, language and theme.
function nameOf(address) {
  const url = new URL(address, location.href);
  url.searchParams.delete("lang");
  url.searchParams.delete("theme");
  url.searchParams.sort();
  return url.pathname.replace(/\/tab\/\w+/, "") + url.search;
}

function pageKey() {
  return KEY_PREFIX + nameOf(location.href);
}

// A page's drafts have the fields of each form by the form's name. isKept asks the next visit to restore them.
function loadDrafts(key) {
  return load(key) ?? { forms: {}, isKept: false };
}

function draftControls(form) {
  return [...form.querySelectorAll("input[name], textarea[name], select[name]")].filter(
    (control) => !FRESH_FIELDS.includes(control.name) && !("secret" in control.dataset),
  );
}

function isTickable(control) {
  return control.type === "checkbox" || control.type === "radio";
}

function hasTypedSecret(form) {
  return [...form.querySelectorAll("input[name], textarea[name]")]
    .filter((control) => "secret" in control.dataset || URL_WITH_PASSWORD.test(control.value))
    .some((control) => control.value !== control.defaultValue);
}

function saveDraft(form) {
  const drafts = loadDrafts(pageKey());
  const name = nameOf(form.action);
  const fields = draftControls(form)
    .filter((control) => !isTickable(control) || control.checked)
    .filter((control) => !URL_WITH_PASSWORD.test(control.value))
    .map((control) => [control.name, control.value]);

  // The earlier draft counts too, because a form that the server has sent back has the secret as its default value.
  if (hasTypedSecret(form) || new URLSearchParams(drafts.forms[name]).has(SECRET_LEFT_OUT)) {
    fields.push([SECRET_LEFT_OUT, ""]);
  }
  drafts.forms[name] = fields;
  store(pageKey(), drafts);
}

// Gives a control its value in a draft, and returns whether that changed it.
function restoreControl(control, draft) {
  if (isTickable(control)) {
    const wasChecked = control.checked;
    control.checked = draft.getAll(control.name).includes(control.value);
    return control.checked !== wasChecked;
  }
  const value = draft.get(control.name);
  if (value === null || value === control.value) return false;
  if (control.options && ![...control.options].some((option) => option.value === value)) return false;
  control.value = value;
  return true;
}

function restoreDraft(form, fields) {
  const draft = new URLSearchParams(fields);
  const changed = draftControls(form).filter((control) => restoreControl(control, draft));

  // A value must not be restored out of sight.
  for (const control of changed) {
    control.closest("details")?.setAttribute("open", "");
  }
  for (const notice of form.querySelectorAll("[data-shows-replaced]")) {
    const { value } = notice.querySelector("input");
    notice.querySelector("pre").textContent = value;
    notice.hidden = value === "";
  }
  const needsNotice = changed.length > 0 || draft.has(SECRET_LEFT_OUT);
  if (needsNotice && form.classList.contains("card")) {
    form.prepend(document.getElementById("restored").content.cloneNode(true));
  }
}

// Asks the next visit of this page to restore its drafts.
export function keepDrafts() {
  store(pageKey(), { ...loadDrafts(pageKey()), isKept: true });
}

function forgetSentDraft(sent) {
  const drafts = loadDrafts(sent.page);
  delete drafts.forms[sent.form];
  store(sent.page, drafts);
}

function forgetAllDrafts() {
  const keys = withStorage(Object.keys) ?? [];
  keys.filter((key) => key.startsWith(KEY_PREFIX)).forEach(remove);
}

// This listener is on the window, so it runs after the one that may stop a form to ask a question.
function onSubmit({ target: form, defaultPrevented }) {
  if (defaultPrevented || form.method !== "post") return;
  if (form.closest("[data-forgets-drafts]")) {
    forgetAllDrafts();
    return;
  }
  store(SENT_KEY, { page: pageKey(), form: nameOf(form.action) });
}

function start() {
  const { postedFrom } = document.body.dataset;
  const isPosted = postedFrom !== undefined;
  // Otherwise, Back, Forward and a reload would offer to post the form again, or show the browser's error page.
  if (postedFrom) {
    history.replaceState(null, "", postedFrom + location.hash);
  }

  const isReturn = performance.getEntriesByType("navigation")[0]?.type === "back_forward";
  const sent = load(SENT_KEY);
  remove(SENT_KEY);
  // A form that succeeds ends with a redirect.
  if (sent && !isPosted && !isReturn) {
    forgetSentDraft(sent);
  }

  const forms = [...document.forms].filter((form) => form.method === "post");
  const sentForm = isPosted ? forms.find((form) => nameOf(form.action) === sent?.form) : undefined;
  if (document.querySelector("[data-awaits-session]") || (isPosted && !sentForm)) {
    keepDrafts();
    return;
  }

  const drafts = loadDrafts(pageKey());
  if (!isReturn && !drafts.isKept && sent?.page !== pageKey()) {
    remove(pageKey());
    return;
  }
  store(pageKey(), { ...drafts, isKept: false });
  for (const form of forms) {
    const fields = drafts.forms[nameOf(form.action)];
    if (form === sentForm) {
      saveDraft(form); // The server has sent this form back with what was typed.
    } else if (fields) {
      restoreDraft(form, fields);
    }
  }
}

// This listener is on the window too, so that it sees the changes that console.js makes to other fields.
window.addEventListener("input", ({ target: { form } }) => {
  if (form?.method !== "post") return;
  saveDraft(form);
});
document.addEventListener("click", ({ target }) => {
  if (!target.closest("[data-keeps-drafts]")) return;
  keepDrafts();
});
window.addEventListener("submit", onSubmit);
start();
