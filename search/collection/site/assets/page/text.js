// The buttons and messages, as HTML. To change one, give it under `text` in settings.js.
const TEXT = {
  agree: "I agree",
  decline: "I do not agree",
  start: "Start",
  resume: "Continue",
  retry: "Try again",
  loading: "Loading…",

  count: "There are {total} questions.",
  countSoFar: "You have answered {done} of {total} questions.",
  pointer: "Click or tap your choice.",
  anchoredKeys: "You can also press <kbd>←</kbd> or <kbd>→</kbd>.",
  oddOneOutKeys: "You can also press <kbd>1</kbd>, <kbd>2</kbd> or <kbd>3</kbd>.",
  reference: "Reference",
  option: "Option {number}",
  progress: "{number} of {total}",

  earlier: `<h1>Have you been here before?</h1>
    <p>This browser holds the answers of an earlier visit, as participant {participant}.</p>`,
  earlierIsMine: "Continue that visit",
  earlierIsNotMine: "I am a new participant",

  saving: "<h1>Saving your answers…</h1><p>Please keep this page open.</p>",
  saved: "<h1>Thank you</h1><p>Your answers have been saved.</p>",
  notSent: `<h1>Your answers could not be sent</h1>
    <p>They are not lost. Check your connection and try again, or download them.</p>`,
  lastStep: "<h1>One last step</h1><p>Your answers are only on this device so far.</p>",
  downloaded: "<h1>Thank you</h1><p>Your answers are in the file {file}.</p>",
  download: "Download my answers",
  downloadCopy: "Download a copy",
  code: "Your completion code is",
  finish: "Complete the study",
  reason: "For the researcher: {reason}",

  problem: "The study cannot continue",
  noJsPsych: `The jsPsych library could not be loaded from unpkg.com. Check your connection and any
    content blocker, and try again.`,
  noFile: `A part of the study ({file}) could not be loaded. Check your connection and try again.
    You will continue where you stopped.`,
  noList: `This link asks for list {list}, but the study has lists 1 to {lists}. Please check the
    link, or ask the researcher for a new one.`,
  badSettings: `The file settings.js is missing or has a mistake. If this is your study, the
    browser's console names the line of a syntax error.`,
  unexpected: "Something went wrong ({reason}). Please try again.",

  ...window.SETTINGS?.text,
};

function escapeHtml(value) {
  return String(value).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

/** Returns the HTML of a message, with the values inserted as text. */
function text(name, values = {}) {
  return TEXT[name].replace(/\{(\w+)\}/g, (whole, key) => escapeHtml(values[key] ?? whole));
}
