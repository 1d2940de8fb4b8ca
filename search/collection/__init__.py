"""Collecting answers: what workers see, which questions each gets, and the page that asks them.

It offers `stimuli.read_stimuli`, `request.Request`, `lists.question_lists` (which draws from
`balanced.balanced_questions`), `expectations.summary` and `site.writing.write_site`.
"""
