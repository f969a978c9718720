// Uploads each file in its own request, and polls its run.

const form = document.querySelector("#upload");
const chooser = form.elements.files;
const table = form.querySelector("#files");
const POLL_MILLISECONDS = 1000;
const RUNS_PER_POLL = 50;
let uploads = [];
let isSending = false;

const inStatus = (...statuses) => uploads.filter((upload) => statuses.includes(upload.status));

function show(upload, status, outcome) {
  const part = (selector) => upload.row.querySelector(selector);
  upload.status = status;
  Object.assign(part(".status"), { className: `status ${status}`, textContent: status, hidden: status === "sending" });
  part("progress").hidden = status !== "sending";
  part("[data-outcome]").textContent = outcome || "";
  part("button").hidden = !["ready", "refused", "interrupted"].includes(status);
  if (upload.run) part("a").href = upload.run.url;
  summarise();
}

function summarise() {
  const statuses = [...new Set(uploads.map((upload) => upload.status))];
  form.querySelector("output").value = statuses.map((status) => `${inStatus(status).length} ${status}`).join(", ");
  table.hidden = !uploads.length;
}

function add(file, refusal) {
  const row = document.querySelector("#file-row").content.firstElementChild.cloneNode(true);
  const upload = { file, row, key: crypto.getRandomValues(new Uint32Array(4)).join("-") };
  row.querySelector("a").textContent = file.name;
  row.querySelector("button").addEventListener("click", () => {
    uploads = uploads.filter((each) => each !== upload);
    row.remove();
    summarise();
  });
  // The same file dropped twice would be stored twice.
  const same = (other) => ["name", "size", "lastModified"].every((key) => other.file[key] === file[key]);
  if (inStatus("ready", "sending", "interrupted").some(same)) return;
  uploads.push(upload);
  table.tBodies[0].append(row);
  if (file.size > Number(form.dataset.maxBytes)) refusal = form.dataset.tooLarge;
  show(upload, refusal ? "refused" : "ready", refusal);
}

function post(upload) {
  const body = upload.body;
  body.set("csrfmiddlewaretoken", form.elements.csrfmiddlewaretoken.value);
  body.set("files", upload.file);
  body.set("key", upload.key);
  // Unlike fetch, XMLHttpRequest reports upload progress.
  const request = new XMLHttpRequest();
  request.open("POST", location.pathname);
  request.setRequestHeader("Accept", "application/json");
  request.responseType = "json";
  request.upload.onprogress = ({ loaded, total }) => (upload.row.querySelector("progress").value = loaded / total);
  request.send(body);
  return new Promise((resolve) => (request.onloadend = () => resolve(request.response)));
}

async function send(upload) {
  show(upload, "sending");
  const answer = await post(upload);
  upload.run = answer?.runs?.[0];
  if (upload.run) show(upload, upload.run.status, upload.run.sentence);
  else if (answer?.refusals) show(upload, "refused", answer.refusals.join(" ").replace(`${upload.file.name}: `, ""));
  else show(upload, "interrupted", "The server did not respond. Press Upload to send it again; it will not run twice.");
}

async function poll() {
  const open = inStatus("queued", "running", "waiting").sort((a, b) => (a.polledAt ?? 0) - (b.polledAt ?? 0)).slice(0, RUNS_PER_POLL);
  if (open.length) {
    for (const upload of open) upload.polledAt = Date.now();
    const query = new URLSearchParams(open.map((upload) => ["run", upload.run.id]));
    const answer = await fetch(`${form.dataset.outcomes}?${query}`).then((response) => response.json()).catch(() => null);
    for (const run of answer?.runs ?? []) show(open.find((upload) => upload.run.id === run.id), run.status, run.sentence);
  }
  setTimeout(poll, POLL_MILLISECONDS);
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (isSending) return;
  const due = inStatus("ready", "interrupted");
  if (!due.length) return chooser.click();
  // A file that is sent again keeps its first pipeline, because idempotency keys are per pipeline.
  for (const upload of due) upload.body ??= new FormData(form);
  isSending = true;
  for (const upload of due) if (uploads.includes(upload)) await send(upload);
  isSending = false;
  if (uploads.length === 1 && uploads[0].run) location.assign(uploads[0].run.url);
});

chooser.addEventListener("change", () => {
  for (const file of chooser.files) add(file);
  chooser.value = "";
});

// The whole page accepts drops. Otherwise the browser would open a file that is dropped outside the zone.
document.addEventListener("dragover", (event) => {
  event.preventDefault();
  form.classList.add("dragging");
});
document.addEventListener("dragleave", () => form.classList.remove("dragging"));
document.addEventListener("drop", (event) => {
  event.preventDefault();
  form.classList.remove("dragging");
  for (const item of event.dataTransfer.items) {
    if (item.kind === "file") add(item.getAsFile(), item.webkitGetAsEntry()?.isDirectory && "This is a folder. Drop the files in it.");
  }
});
window.addEventListener("beforeunload", (event) => isSending && event.preventDefault());

form.classList.add("scripted");
poll();
