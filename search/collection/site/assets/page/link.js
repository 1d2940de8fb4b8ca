// What the link says about the participant.

/** Returns a 32-bit FNV-1a hash, with its high bits folded into the low ones. */
function hash(string) {
  let value = 0x811c9dc5;
  for (const byte of new TextEncoder().encode(string)) value = Math.imul(value ^ byte, 0x01000193);
  return (value ^ (value >>> 16)) >>> 0;
}

function randomToken() {
  const bytes = crypto.getRandomValues(new Uint8Array(5));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** Makes an id safe in a file name and a spreadsheet. A hash keeps changed ids distinct. */
function harmless(id) {
  const safe = id.replace(/^[^A-Za-z0-9]|[^\w-]/gu, "_").slice(0, 64);
  return safe === id ? id : `${safe}-${hash(id).toString(16)}`;
}

function readLink() {
  const parameters = new URLSearchParams(location.search);
  const get = (name) => {
    const value = (parameters.get(name) ?? "").trim();
    // A placeholder that the platform did not fill in would make everyone the same participant.
    return /^\$?\{.*\}$/.test(value) ? "" : value;
  };
  return {
    list: get("list").replace(/^0+(?=\d)/, ""),
    participant: harmless(get("PROLIFIC_PID") || get("participant")),
    studyId: harmless(get("STUDY_ID")),
    sessionId: harmless(get("SESSION_ID")),
  };
}
