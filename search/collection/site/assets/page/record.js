// A participant's progress, which the browser keeps from consent onwards so that a reload loses
// nothing. An answer is the index of the chosen object in its question, and the response time.

/** Browsers share storage among all pages of a host, so a key names the site and the batch. */
function storageKey(link, participant) {
  const site = location.pathname.replace(/\/(index(\.html)?)?$/, "");
  return `tripletune:${JSON.stringify([site, STUDY.batch, link.list, participant])}`;
}

function readStored(key) {
  try {
    return JSON.parse(localStorage.getItem(key));
  } catch {
    return null;
  }
}

function writeStored(key, value) {
  try {
    localStorage.setItem(key, JSON.stringify(value));
  } catch {
    // Storage is blocked or full. The task still works, and the browser warns before a reload.
    window.onbeforeunload = (event) => event.preventDefault();
  }
}

function loadRecord(link, participant) {
  return readStored(storageKey(link, participant));
}

function saveRecord(record) {
  writeStored(record.key, record);
}

/** Returns the record of the last visitor whose link named no participant, if there was one. */
function lastUnnamedRecord(link) {
  const participant = readStored(storageKey(link, ""));
  return participant && loadRecord(link, participant);
}

function newRecord(link, participant, list) {
  const record = {
    key: storageKey(link, participant),
    participant,
    list,
    studyId: link.studyId,
    sessionId: link.sessionId,
    // Nobody else has this name, so DataPipe can have such a file only from this participant.
    file: `${participant}-list${list}-${randomToken()}.csv`,
    answers: [],
    isUploaded: false,
    isDownloaded: false,
  };
  saveRecord(record);
  if (!link.participant) writeStored(storageKey(link, ""), participant);
  return record;
}

/** Adds an answer, unless another tab has answered that question. Returns whether it did. */
function addAnswer(record, answer) {
  if (readStored(record.key)?.answers.length > record.answers.length) return false;
  record.answers.push(answer);
  saveRecord(record);
  return true;
}
