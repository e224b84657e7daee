// Sorts a table by the column whose heading is pressed, and filters its rows by the words typed above it.

const INFINITIES = { "∞": Infinity, "-∞": -Infinity };
const NUMBER = /(\d+(?:\.\d+)?(?:e[-+]\d+)?)/;

// A list to compare item by item. Numbers inside a name, such as a rate, count by their value.
function sortKey(cell) {
  const text = cell.textContent.trim();
  if (!text) return [];
  if ("value" in cell.dataset) return [INFINITIES[text] ?? Number(JSON.parse(cell.dataset.value))];
  return text.split(NUMBER).map((part, at) => (at % 2 ? Number(part) : part));
}

function compareKeys(a, b) {
  const at = a.findIndex((item, place) => place < b.length && item !== b[place]);
  if (at < 0) return a.length - b.length;
  return typeof a[at] === "string" ? a[at].localeCompare(b[at]) : a[at] - b[at];
}

// Blank cells stay last in either direction.
function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const direction = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  const rows = [...body.rows].map((row) => ({ row, key: sortKey(row.cells[heading.cellIndex]) }));
  rows.sort((a, b) => !a.key.length - !b.key.length || direction * compareKeys(a.key, b.key));
  body.replaceChildren();
  for (const { row } of rows) body.append(row);
  for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
}

// Keeps the rows that have every word in one of their text cells.
function filterBy(input) {
  const section = input.closest("section");
  const words = input.value.toLowerCase().split(/\s+/);
  const rows = [...section.querySelector("tbody").rows];
  for (const row of rows) {
    const text = [...row.querySelectorAll(".text")].map((cell) => cell.textContent).join(" ").toLowerCase();
    row.hidden = !words.every((word) => text.includes(word));
  }
  const kept = rows.filter((row) => !row.hidden).length;
  section.querySelector("output").value = `${kept < rows.length ? `${kept} of ` : ""}${rows.length} rows`;
}

for (const heading of document.querySelectorAll("th")) {
  heading.addEventListener("click", () => sortBy(heading));
}
for (const input of document.querySelectorAll(".filter input")) {
  input.addEventListener("input", () => filterBy(input));
}
