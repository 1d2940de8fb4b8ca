// The course of a visit: consent, instructions, questions, saving.

/** Resolves to this participant's record of an earlier visit, or to null. */
async function findRecord(link) {
  if (link.participant) return loadRecord(link, link.participant);
  // Without an id, only the visitor can tell a reload from the next person at this computer.
  const record = lastUnnamedRecord(link);
  if (!record) return null;
  const pressed = await show(text("earlier", record), ["earlierIsMine", "earlierIsNotMine"]);
  return pressed === "earlierIsMine" ? record : null;
}

/** Resolves to a new record, or to null if the visitor does not consent. */
async function enrol(link) {
  if (SETTINGS.consent?.trim()) {
    if ((await show(SETTINGS.consent, ["agree", "decline"])) === "decline") return null;
  }
  show(`<p class="waiting">${text("loading")}</p>`);
  const participant = link.participant || `anon-${randomToken()}`;
  const list = await assignList(link, participant);
  // Another tab may have begun while this one showed the consent form.
  return loadRecord(link, participant) ?? newRecord(link, participant, list);
}

function showInstructions(done, total) {
  const keys = text(STUDY.query === "anchored" ? "anchoredKeys" : "oddOneOutKeys");
  const html = `${SETTINGS.instructions[STUDY.query]}
    <p>${text("pointer")} <span class="keys">${keys}</span></p>
    <p>${text(done ? "countSoFar" : "count", { done, total })}</p>`;
  return show(html, [done ? "resume" : "start"]);
}

async function main() {
  if (!window.STUDY) throw new Problem(text("noFile", { file: "study.js" }));
  if (!window.SETTINGS?.instructions?.[STUDY.query] || !SETTINGS.question?.[STUDY.query]) {
    throw new Problem(text("badSettings"));
  }
  document.title = SETTINGS.title ?? document.title;
  const link = readLink();
  checkList(link.list);

  const earlier = await findRecord(link);
  // Saving needs no jsPsych, so someone who has finished can do without it.
  const needJsPsych = () => {
    if (!window.initJsPsych) throw new Problem(text("noJsPsych"));
  };
  if (!earlier) needJsPsych();
  const record = earlier ?? (await enrol(link));
  if (!record) return show(SETTINGS.declined ?? "");

  const questions = await loadList(record.list);
  if (record.answers.length < questions.length) {
    needJsPsych();
    preload(questions, record.answers.length);
    await showInstructions(record.answers.length, questions.length);
    await askQuestions(questions, record);
  }
  return saveAnswers(answersCsv(questions, record), record);
}

main().catch(async (error) => {
  if (!(error instanceof Problem)) console.error(error);
  await show(problemHtml(error), ["retry"]);
  location.reload();
});
