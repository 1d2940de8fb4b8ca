// The questions, as the trials of a jsPsych timeline.

/** The keys for each of the three objects. The first is shown beneath it. The anchor has none. */
const KEYS = {
  anchored: [[], ["ArrowLeft", "f"], ["ArrowRight", "j"]],
  odd_one_out: [["1", "ArrowLeft"], ["2", "ArrowDown"], ["3", "ArrowRight"]],
};
const KEY_SYMBOLS = { ArrowLeft: "←", ArrowRight: "→" };
const QUESTIONS_PRELOADED = 20;

/** Resolves to the element that shows an object, or to null if its image cannot be loaded. */
function loadStimulus(object) {
  if (!STUDY.images) {
    const word = element("span", "word");
    return Object.assign(word, { textContent: STUDY.words[object], dir: "auto", translate: false });
  }
  return new Promise((resolve) => {
    const image = Object.assign(new Image(), { alt: "", draggable: false });
    image.onload = () => resolve(image);
    image.onerror = () => resolve(null);
    image.src = `stimuli/${STUDY.images[object]}`;
  });
}

/** Starts to load the stimuli of the question at an index, and of those that follow it. */
function preload(questions, index) {
  for (const question of questions.slice(index, index + QUESTIONS_PRELOADED)) {
    question.stimuli ??= question.objects.map(loadStimulus);
  }
}

/** Resolves to a question's three elements, ready to paint. A failed image is tried once more. */
function takeStimuli(question) {
  const { objects, stimuli } = question;
  delete question.stimuli;
  return Promise.all(
    objects.map(async (object, place) => {
      const stimulus = (await stimuli[place]) ?? (await loadStimulus(object));
      if (!stimulus) throw new Problem(text("noFile", { file: STUDY.images[object] }));
      await stimulus.decode?.().catch(() => {});
      return stimulus;
    }),
  );
}

/** Returns the figure for one of the three places: a button with its key, or the anchor. */
function figure(stimulus, place) {
  const [key] = KEYS[STUDY.query][place];
  const card = element(key ? "button" : "div", "card");
  const caption = key ? `<kbd>${KEY_SYMBOLS[key] ?? key}</kbd>` : text("reference");
  const whole = element("figure", key ? "option" : "anchor");
  if (key && STUDY.images) {
    card.ariaLabel = text("option", { number: STUDY.query === "anchored" ? place : place + 1 });
  }
  card.append(stimulus);
  whole.append(card, element("figcaption", "", caption));
  return whole;
}

/** Resolves to the place that is chosen by click, tap or key, and the response time. */
function response(figures) {
  const start = performance.now();
  return new Promise((resolve) => {
    const choose = (place) => {
      window.removeEventListener("keydown", onKey);
      resolve({ place, rt: Math.round(performance.now() - start) });
    };
    const onKey = (event) => {
      if (event.repeat || event.ctrlKey || event.altKey || event.metaKey) return;
      const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
      const place = KEYS[STUDY.query].findIndex((keys) => keys.includes(key));
      if (place < 0) return;
      event.preventDefault();
      choose(place);
    };
    window.addEventListener("keydown", onKey);
    figures.forEach((each, place) => {
      const button = each.querySelector("button");
      if (button) onSingleClick(button, () => choose(place));
    });
  });
}

/** The jsPsych plugin for one question. Its clock starts when all three objects appear. */
class TripletPlugin {
  static info = { name: "triplet", version: "1.0.0", parameters: {}, data: {} };

  async trial(display, trial) {
    const stage = element("div", `stage ${STUDY.query} ${STUDY.images ? "images" : "words"}`);
    stage.append(element("p", "waiting", text("loading")));
    display.append(element("h1", "question", SETTINGS.question[STUDY.query]), stage);
    const pause = new Promise((resolve) => setTimeout(resolve, SETTINGS.pauseMs ?? 400));
    const [stimuli] = await Promise.all([trial.stimuli(), pause]);
    const figures = stimuli.map(figure);
    stage.replaceChildren(...figures);
    return response(figures);
  }
}

/** Asks the questions that have no answer yet, and records each answer as it is given. */
async function askQuestions(questions, record) {
  const total = questions.length;
  const jsPsych = initJsPsych({
    display_element: "task",
    show_progress_bar: true,
    auto_update_progress_bar: false,
    message_progress_bar: () => text("progress", { number: record.answers.length + 1, total }),
  });
  const trials = questions.map((question, index) => ({
    type: TripletPlugin,
    stimuli: () => takeStimuli(question),
    on_start: () => {
      jsPsych.progressBar.progress = index / total;
      preload(questions, index);
    },
    on_finish: ({ place, rt }) => {
      if (addAnswer(record, [place, rt])) return;
      // Another tab is ahead of this one, so the page starts again from the stored answers.
      jsPsych.pauseExperiment();
      location.reload();
    },
  }));
  document.getElementById("screen").hidden = true;
  document.getElementById("task").hidden = false;
  await jsPsych.run(trials.slice(record.answers.length));
}
