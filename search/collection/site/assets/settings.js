// Edit this file. tripletune never overwrites it, and you can copy it to another batch's site.
// Text between backticks (`) is HTML, and may run over several lines.
window.SETTINGS = {
  title: "Similarity study",

  // With empty backticks there is no consent screen.
  consent: `
    <h1>Consent</h1>
    <p><strong>[Placeholder: replace this text in settings.js before you recruit.]</strong></p>
    <p>[Put your approved consent form here: who runs the study and why, what it involves, which
    data are kept and where, how to withdraw, and whom to contact.]</p>
  `,

  // Shown to someone who does not agree.
  declined: `
    <h1>You have chosen not to take part</h1>
    <p>No answers were recorded. You can close this page.</p>
  `,

  // The page uses the entries for your study's query. It adds the keys and the number of questions.
  instructions: {
    anchored: `
      <h1>Instructions</h1>
      <p>Each question shows a reference and two options. Choose the option that is more similar
      to the reference.</p>
      <p>Some choices will be hard. Go with your first impression.</p>
    `,
    odd_one_out: `
      <h1>Instructions</h1>
      <p>Each question shows three items. Choose the odd one out: the item that is least similar
      to the other two.</p>
      <p>Some choices will be hard. Go with your first impression.</p>
    `,
  },
  question: {
    anchored: `Which option is more similar to the reference?`,
    odd_one_out: `Which is the odd one out?`,
  },

  // The experiment ID from DataPipe. Without it, participants download their answers.
  // If DataPipe assigns conditions, set their number there to the number of lists.
  datapipe: "",

  // Shown above the button that downloads the answers. Say where to send the file.
  sendFile: `<p>Please give the downloaded file to the researcher.</p>`,

  // Shown once the answers are saved. Give either, both or neither.
  completionCode: "",
  completionLink: "",

  // The blank before each question, in milliseconds. It also absorbs a double tap.
  pauseMs: 400,

  // Replacements for the buttons and messages in page/text.js, such as { agree: "Ich stimme zu" }.
  text: {},
};
