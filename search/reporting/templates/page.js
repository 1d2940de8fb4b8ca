// What every page does: it sorts and searches its tables, copies its methods, and prints whole.
"use strict";
(() => {
  const all = (selector, within = document) => [...within.querySelectorAll(selector)];
  const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
  const FEWEST_ROWS_TO_SEARCH = 4;
  const collator = new Intl.Collator(undefined, { numeric: true });

  /** Return what a cell sorts by: its text in a column of names, and else its first number. */
  function valueOf(cell, isText) {
    const text = cell.dataset.value ?? cell.textContent.trim();
    if (isText) return text || null;
    const main = cell.dataset.value ?? [...cell.childNodes].filter((node) => node.nodeName !== "SMALL").map((node) => node.textContent).join(" ");
    const number = main.replaceAll(",", "").match(/-?\d+\.?\d*(e[-+]?\d+)?/);
    return number && Number(number[0]);
  }

  /** Sort a table by a column, or reverse it if it is sorted so. Blank cells stay last. */
  function sort(table, heading) {
    const sign = heading.ariaSort === "ascending" ? -1 : 1, isText = heading.classList.contains("id");
    all("th", table.tHead).forEach((other) => other.removeAttribute("aria-sort"));
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    const rows = [...table.tBodies[0].rows].map((row) => [valueOf(row.cells[heading.cellIndex], isText), row]);
    rows.sort(([one], [other]) => (one === null) - (other === null)
      || (one === null ? 0 : sign * (isText ? collator.compare(one, other) : one - other)));
    table.tBodies[0].append(...rows.map(([, row]) => row));
  }

  function addSearch(table) {
    const rows = [...table.tBodies[0].rows], count = make("span", { className: "faint", role: "status" });
    const input = make("input", { type: "search", placeholder: "Search this table", ariaLabel: "Search this table" });
    input.oninput = () => {
      const typed = input.value.trim().toLowerCase();
      const shown = rows.filter((row) => !row.classList.toggle("unmatched", !row.textContent.toLowerCase().includes(typed)));
      count.textContent = typed ? ` ${shown.length} of ${rows.length} rows` : ` ${rows.length} rows`;
    };
    input.oninput();
    const bar = make("p", { className: "table-search screen" }), frame = table.closest(".table"), both = make("div");
    bar.append(input, count);
    frame.replaceWith(both);
    both.append(bar, frame);
  }

  for (const table of all("table").filter((one) => one.tHead && one.tBodies.length)) {
    for (const heading of all("th", table.tHead).filter((one) => one.textContent.trim())) {
      const button = make("button", { type: "button", title: "Sort by this column", onclick: () => sort(table, heading) });
      button.append(...heading.childNodes);
      heading.append(button);
    }
    if (table.tBodies[0].rows.length >= FEWEST_ROWS_TO_SEARCH && !table.classList.contains("static")) addSearch(table);
  }

  for (const source of all(".methods, [data-copy]")) {
    const label = source.dataset.copy ?? "Copy the methods", button = make("button", { type: "button", className: "copy screen", textContent: label });
    button.onclick = async () => {
      try {
        await navigator.clipboard.writeText(source.innerText.trim());
        button.textContent = "Copied";
      } catch { // A browser may refuse, as it does for a page that is served over plain HTTP.
        getSelection().selectAllChildren(source);
        button.textContent = "Selected: press Ctrl+C";
      }
      setTimeout(() => (button.textContent = label), 3000);
    };
    source.before(button);
  }

  // Folded parts are open in the file, so that a page without scripts shows and prints them.
  let folded = all("details[open]");
  const fold = (isFolded) => folded.forEach((details) => (details.open = !isFolded));
  fold(true);
  addEventListener("beforeprint", () => {
    folded = all("details:not([open])");
    fold(false);
  });
  addEventListener("afterprint", () => fold(true));
})();
