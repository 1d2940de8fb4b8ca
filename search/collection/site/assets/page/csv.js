// A participant's answers as a CSV file in tripletune's plain layout.

/** Text that a spreadsheet would run as a formula gets a leading space, which tripletune drops. */
function csvCell(value) {
  const cell = String(value);
  const isNumber = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(cell);
  const safe = /^[=+\-@\t\r]/.test(cell) && !isNumber ? ` ${cell}` : cell;
  return /^ |[",;|\t\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

function answersCsv(questions, record) {
  const rows = record.answers.map(([place, rt], index) => {
    const ids = questions[index].objects.map((object) => STUDY.ids[object]);
    const shownAndChosen = [...ids, ids[place]].map((id, at) => [STUDY.columns[at], id]);
    return {
      ...Object.fromEntries(shownAndChosen),
      worker: record.participant,
      kind: questions[index].kind,
      list: record.list,
      position: index + 1,
      rt_ms: rt,
      ...(record.studyId && { study_id: record.studyId }),
      ...(record.sessionId && { session_id: record.sessionId }),
      // DataPipe's default validation refuses a file without this column.
      trial_type: TripletPlugin.info.name,
    };
  });
  const lines = [Object.keys(rows[0]), ...rows.map(Object.values)];
  return lines.map((cells) => `${cells.map(csvCell).join(",")}\n`).join("");
}
