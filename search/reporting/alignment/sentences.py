"""What an alignment found, in the words that the terminal, the report and Python all show."""

from collections.abc import Mapping, Sequence
from typing import Any

from search.errors import one_line
from search.reporting.alignment.study import AlignedStudy
from search.reporting.sentences.phrases import estimate, interval_in, joined

#: A smaller gain in log loss than this is not worth a sentence, however certain it is.
LEAST_GAIN = 0.0005
_MOST_NAMED = 5

Row = Mapping[str, Any]


def summary(study: AlignedStudy) -> list[str]:
    """Return a paragraph each on the best row, on what can be reached, and on what others add."""
    rows = study.rows
    if rows[0]["accuracy_low"] <= rows[0]["chance_accuracy"]:
        said = [
            f"No candidate is shown to predict the answers better than guessing, which gives "
            f"{rows[0]['chance_accuracy']:.1%}. The highest accuracy is "
            f"{estimate(interval_in(rows[0], 'accuracy'), '.1%')}, for {label(rows[0], rows)}.",
            _references(study),
        ]
    else:
        said = [f"{_best(rows)} {_best_raw(study)}", _references(study), _gains(rows)]
    return [one_line(paragraph.strip()) for paragraph in said if paragraph]


def label(row: Row, rows: Sequence[Row]) -> str:
    """Name a row. Its transform is left out if the candidate has no other."""
    has_both = sum(other["candidate"] == row["candidate"] for other in rows) > 1
    return f"{row['candidate']} ({row['transform']})" if has_both else str(row["candidate"])


def _named(names: Sequence[str]) -> str:
    if len(names) > _MOST_NAMED + 1:
        names = [*names[:_MOST_NAMED], f"{len(names) - _MOST_NAMED} others"]
    return joined([*names])


def _best(rows: Sequence[Row]) -> str:
    best, others = rows[0], rows[1:]
    name = label(best, rows)
    subject = f"The best candidate is {name}, which" if others else f"The candidate {name}"
    said = (
        f"{subject} predicts {estimate(interval_in(best, 'accuracy'), '.1%')} of the answers, "
        f"where guessing gives {best['chance_accuracy']:.1%}."
    )
    tied, worse = ([label(row, rows) for row in others if row["tie_best"] == tie] for tie in (1, 0))
    if not tied and len(worse) > 2:
        return f"{said} It is clearly better than all the others."
    if tied:
        said += f" These answers cannot tell it apart from {_named(tied)}."
    return f"{said} It is clearly better than {_named(worse)}." if worse else said


def _best_raw(study: AlignedStudy) -> str:
    """Rank the candidates as they are, if a transform has won."""
    raw = [row for row in study.rows if row["transform"] == "raw"]
    if study.rows[0]["transform"] == "raw" or len(raw) < 2:
        return ""
    table, name = study.tables["differences"], raw[0]["candidate"]
    are_raw = (table["transform"] == "raw") & (table["other_transform"] == "raw")
    tied = table["other_candidate"][are_raw & (table["candidate"] == name) & table["tie"]].tolist()
    accuracy = f"{raw[0]['accuracy']:.1%}"
    if tied:
        return f"Without a transform, {name} leads with {accuracy}, but ties with {_named(tied)}."
    return f"Without a transform, {name} is clearly the best, with {accuracy}."


def _references(study: AlignedStudy) -> str:
    said = []
    if embedding := study.embedding:
        said.append(
            f"An embedding that was fitted to the answers predicts {estimate(embedding, '.1%')} of "
            "those that were held out."
        )
    if ceiling := study.ceiling:
        said.append(
            "As people disagree, no model is always right. On the "
            f"{ceiling.questions:,} questions that were repeated, the best possible accuracy (the "
            f"noise ceiling) is estimated at {estimate(ceiling.accuracy, '.1%')}, and "
            f"{label(study.rows[0], study.rows)} reaches {study.rows[0]['repeated_accuracy']:.1%}."
        )
        if not study.are_repeats_typical:
            said.append(
                "Those questions are easier or harder than the others, so the ceiling does not "
                "hold for all answers, and is not drawn."
            )
    else:
        said.append(
            "There is no noise ceiling, as too few questions were repeated"
            f"{' by different participants' if study.data.workers > 1 else ''}."
        )
    return " ".join(said)


def adds(row: Row) -> bool:
    """Say whether a row clearly improves the predictions of the best one."""
    return bool(row["gain_log_loss_low"] > 0 and row["gain_log_loss"] >= LEAST_GAIN)


def _gains(rows: Sequence[Row]) -> str:
    others = [row for row in rows if row["candidate"] != rows[0]["candidate"]]
    best = label(rows[0], rows)
    if not (adding := sorted(filter(adds, others), key=lambda row: -row["gain_log_loss"])):
        return f"No other candidate is shown to add anything to {best}." if others else ""
    top = adding[0]
    said = (
        f"Combined with {best}, {label(top, rows)} adds the most: the log loss falls by "
        f"{estimate(interval_in(top, 'gain_log_loss'), '.4f')}, and the accuracy becomes "
        f"{rows[0]['accuracy'] + top['gain_accuracy']:.1%}."
    )
    names = dict.fromkeys(
        row["candidate"] for row in adding if row["candidate"] != top["candidate"]
    )
    return f"{said} There is also a clear gain from {_named([*names])}." if names else said


def table_lines(study: AlignedStudy) -> list[str]:
    """Return the main columns of alignment.csv as text, and what each candidate was read as."""
    rows = study.rows
    names = [one_line(row["candidate"])[:24] for row in rows]
    width = max(map(len, ["Candidate", *names]))
    lines = [f"{'Candidate':{width}}  Transform  Accuracy  95% interval  Log loss     RSA"]
    for name, row in zip(names, rows, strict=True):
        mark = "  tie" if row["tie_best"] and row is not rows[0] else ""
        lines.append(
            f"{name:{width}}  {row['transform']:9}  {row['accuracy']:8.4f}  "
            f"{row['accuracy_low']:6.3f}-{row['accuracy_high']:.3f}  {row['log_loss']:8.4f}  "
            f"{row['rsa']:6.3f}{mark}"
        )
    described = {row["candidate"]: row["description"] for row in rows}
    return [*lines, "", *(one_line(f"{name}: {what}") for name, what in described.items())]
