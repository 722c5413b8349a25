// The pages work without this file. It applies filters as they change, and adds the keys.

const TOGGLES = ["show-true", "show-predicted"];
let latest = 0;

// Replaces the elements with these ids by those of another address, and leaves the focus where it was.
async function swap(address, ids) {
  const ticket = ++latest;
  document.body.setAttribute("aria-busy", "true");
  const response = await fetch(address).catch(() => null);
  const text = await response?.text();
  if (ticket !== latest) return;
  if (!response?.ok) return location.assign(address);
  const page = new DOMParser().parseFromString(text, "text/html");
  const focused = document.activeElement.id;
  for (const id of ids) document.getElementById(id).replaceWith(page.getElementById(id));
  document.title = page.title;
  document.body.removeAttribute("aria-busy");
  document.getElementById(focused)?.focus({ preventScroll: true });
  settle();
}

function settle() {
  for (const id of TOGGLES) {
    const box = document.getElementById(id);
    if (box) box.checked = sessionStorage.getItem(id) !== "off";
  }
  const ticket = latest;
  if (document.getElementById("pending")) {
    setTimeout(() => ticket === latest && swap(location.href, ["results"]), 700);
  }
}

function apply(form, changed) {
  const pairs = [...new FormData(form)].filter(([, value]) => value !== "");
  const address = `/samples?${new URLSearchParams(pairs)}`;
  if (address !== location.pathname + location.search) history.pushState(null, "", address);
  if (form.id === "runs") swap(address, ["pages", "runs", "filters", "results"]);
  else if (changed === "metric") swap(address, ["filters", "results"]); // it decides which filters there are
  else swap(address, ["results"]);
}

document.addEventListener("submit", (event) => {
  event.preventDefault();
  apply(event.target);
});

document.addEventListener("change", ({ target }) => {
  if (TOGGLES.includes(target.id)) sessionStorage.setItem(target.id, target.checked ? "on" : "off");
  if (target.tagName === "SELECT") apply(target.form, target.name);
});

// A form would otherwise keep what was chosen last, and not what the address says.
addEventListener("popstate", () => location.reload());

function step(distance) {
  const links = [...document.querySelectorAll("a.step")];
  const place = links.indexOf(document.activeElement);
  const link = links[place < 0 ? 0 : place + distance];
  link?.focus({ preventScroll: true });
  link?.closest(".card, tbody").scrollIntoView({ block: "nearest" });
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("select, input[type=search]")) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  const control = [...document.querySelectorAll("[data-key]")].find((each) => each.dataset.key === event.key);
  if (control?.type === "search") control.select();
  else if (control) control.click();
  else if (event.key === "j" || event.key === "k") step(event.key === "j" ? 1 : -1);
  else return;
  event.preventDefault();
});

settle();
