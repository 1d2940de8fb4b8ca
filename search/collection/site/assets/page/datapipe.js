// DataPipe's API, as described at https://pipe.jspsych.org/docs/api.

/** Resolves to the status and the reply. Without a reply in time, the status is 0. */
async function askDataPipe(endpoint, fields, seconds) {
  const controller = new AbortController();
  const timer = setTimeout(() => controller.abort(), 1000 * seconds);
  try {
    const response = await fetch(`https://pipe.jspsych.org/api/${endpoint}/`, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ experimentID: SETTINGS.datapipe.trim(), ...fields }),
      signal: controller.signal,
    });
    return { status: response.status, reply: await response.json().catch(() => null) };
  } catch {
    return { status: 0, reply: null };
  } finally {
    clearTimeout(timer);
  }
}

/** Resolves to the next condition, counted from 0, or to null if DataPipe assigns none. */
async function nextCondition() {
  const { status, reply } = await askDataPipe("condition", {}, 20);
  return status === 200 && Number.isInteger(reply?.condition) ? reply.condition : null;
}

/** Resolves to null once DataPipe has the file, and otherwise to the reason for the failure. */
async function upload(filename, data) {
  // DataPipe itself gives up after 60 seconds.
  const { status, reply } = await askDataPipe("data", { filename, data }, 70);
  // 202 means queued, and must not be sent again.
  if (status === 201 || status === 202) return null;
  // An earlier attempt arrived, but its reply did not. The code has had both names.
  if (["FILE_EXISTS", "OSF_FILE_EXISTS"].includes(reply?.error)) return null;
  if (reply?.error) return `${reply.error} (${reply.message})`;
  return status ? `DataPipe replied with status ${status}.` : "DataPipe could not be reached.";
}
