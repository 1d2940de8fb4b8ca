// Saving the answers. The completion code is held back until they are uploaded or downloaded.

function download(file, csv) {
  const href = URL.createObjectURL(new Blob([csv], { type: "text/csv;charset=utf-8" }));
  Object.assign(document.createElement("a"), { href, download: file }).click();
}

function completionHtml() {
  const { completionCode: code, completionLink: link } = SETTINGS;
  return [
    code && `<p>${text("code")} <strong class="code">${escapeHtml(code)}</strong></p>`,
    link && `<p><a class="button primary" href="${escapeHtml(link)}">${text("finish")}</a></p>`,
  ]
    .filter(Boolean)
    .join("");
}

/** Shows how far saving has come, and resolves to the button that is pressed. */
function showEnding(record, failure) {
  if (record.isUploaded) {
    return show(text("saved") + completionHtml(), ["downloadCopy"], { primary: null });
  }
  const sendFile = SETTINGS.sendFile ?? "";
  const reason = failure ? `<p class="note">${text("reason", { reason: failure })}</p>` : "";
  const buttons = failure ? ["retry", "download"] : ["download"];
  if (record.isDownloaded) {
    const html = text("downloaded", { file: record.file }) + sendFile + completionHtml() + reason;
    return show(html, buttons, { primary: null });
  }
  return show(text(failure ? "notSent" : "lastStep") + sendFile + reason, buttons);
}

async function saveAnswers(csv, record) {
  let failure = null;
  let pressed = "retry";
  for (;;) {
    if (pressed !== "retry") {
      download(record.file, csv);
      record.isDownloaded = true;
    } else if (SETTINGS.datapipe && !record.isUploaded) {
      show(text("saving"));
      failure = await upload(record.file, csv);
      record.isUploaded = !failure;
    }
    saveRecord(record);
    if (record.isUploaded || record.isDownloaded) window.onbeforeunload = null;
    pressed = await showEnding(record, failure);
  }
}
