"""Collecting answers: the `stimuli.Stimuli` of a study, each worker's questions, and the task page."""
