// Conveniences. Every page also works without them.

const root = document.documentElement;
const drop = () => document.getElementById("drop");

document.getElementById("theme").addEventListener("click", () => {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  // Unlike local storage, a cookie is kept when the console starts on another port.
  document.cookie = `sluice-theme=${root.dataset.theme}; path=/; max-age=31536000; samesite=strict`;
});

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key === "/" && search && !event.target.matches("input:not([type=checkbox]), textarea")) {
    event.preventDefault();
    search.select();
  } else if (event.key === "Enter" && event.target.matches(".selectable [type=checkbox]")) {
    event.preventDefault(); // It would press the form's first button, which retries.
    event.target.click();
  }
});

document.addEventListener("click", (event) => {
  if (!event.target.closest("[data-dismiss]")) return;
  event.target.closest("[data-task]").remove();
  const address = new URL(location);
  address.searchParams.delete("task");
  history.replaceState(history.state, "", address);
  document.getElementById("main").focus({ preventScroll: true });
});

// A second click would start the action again, and only its result would be shown.
let postedAt = 0;
document.addEventListener("submit", (event) => {
  if ((event.submitter?.formMethod || event.target.method) !== "post") return;
  if (Date.now() - postedAt < 5000) event.preventDefault();
  else postedAt = Date.now();
});
addEventListener("pageshow", () => (postedAt = 0));

document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-select-all]")) {
    for (const box of target.form.querySelectorAll("tbody [type=checkbox]")) {
      box.checked = target.checked;
    }
  } else if (target.matches("#drop [type=file]")) {
    preview(target.files);
  }
});

function preview(files) {
  const form = drop();
  const limit = Number(form.dataset.maxBytes);
  const say = (text) => (form.querySelector("[role=status]").textContent = text);
  if (files.length !== 1) return say("Give one file at a time.");
  if (files[0].size > limit) return say(`That file is larger than the limit of ${limit >> 20} MiB.`);
  form.elements.file.files = files;
  say(`Reading ${files[0].name}…`);
  form.submit();
}

// The whole page takes a file, as a browser would otherwise leave the page to open it.
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    if (!drop() || !event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    drop().classList.toggle("over", type === "dragover");
    if (type === "drop") preview(event.dataTransfer.files);
  });
}
