// The screens before and after the questions. They work without jsPsych, which may fail to load.

/** An error whose message is HTML for the participant. */
class Problem extends Error {}

function element(tag, className, html = "") {
  return Object.assign(document.createElement(tag), { className, innerHTML: html });
}

/** Ignores the second click of a double click, which would land on the next screen. */
function onSingleClick(target, action) {
  target.addEventListener("click", (event) => event.detail > 1 || action());
}

/** Shows HTML above buttons, which are names in TEXT, and resolves to the one that is pressed. */
function show(html, buttons = [], { primary = buttons[0] } = {}) {
  const screen = document.getElementById("screen");
  const row = element("div", "buttons");
  screen.innerHTML = html;
  screen.append(row);
  screen.hidden = false;
  document.getElementById("task").hidden = true;
  screen.focus();
  window.scrollTo(0, 0);
  return new Promise((resolve) => {
    for (const name of buttons) {
      const button = element("button", name === primary ? "button primary" : "button", text(name));
      onSingleClick(button, () => resolve(name));
      row.append(button);
    }
  });
}

function problemHtml(error) {
  const known = error instanceof Problem;
  const message = known ? error.message : text("unexpected", { reason: error });
  return `<h1>${text("problem")}</h1><p role="alert">${message}</p>`;
}
