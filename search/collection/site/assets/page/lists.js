// Which list a participant gets, and its questions.

function checkList(list) {
  if (list && !(/^[1-9]\d*$/.test(list) && Number(list) <= STUDY.lists)) {
    throw new Problem(text("noList", { list, lists: STUDY.lists }));
  }
}

/** Returns the link's list, or else DataPipe's next one, or else one that follows from the id. */
async function assignList(link, participant) {
  if (link.list) return Number(link.list);
  const condition = SETTINGS.datapipe ? await nextCondition() : null;
  return ((condition ?? hash(participant)) % STUDY.lists) + 1;
}

/** Resolves to the questions, each with its kind and the indices of its three objects. */
async function loadList(list) {
  const file = `lists/${list}.js`;
  const script = document.createElement("script");
  script.src = `${file}?${STUDY.batch}`;
  await new Promise((resolve) => {
    script.onload = script.onerror = resolve;
    document.head.append(script);
  });
  // The indices of another batch, from a cache or a half-finished upload, would name wrong objects.
  if (window.LIST?.batch !== STUDY.batch) throw new Problem(text("noFile", { file }));
  return LIST.questions.map(([kind, ...objects]) => ({ kind, objects }));
}
