"""The hyperparameters of Crowd-(t)STE. Three switches select its twelve variants."""

from dataclasses import dataclass

from trainables.settings import ALPHA, Configuration, KernelSettings, Setting


def has_ability(switches: Configuration) -> bool:
    return switches["ability"] != "none"


def has_difficulty(switches: Configuration) -> bool:
    return bool(switches["difficulty"])


SETTINGS = (
    Setting("kernel", "gaussian", ("gaussian", "student_t"), switch=True),
    Setting("ability", "none", ("none", "scalar", "matrix"), switch=True),
    Setting("difficulty", False, (False, True), switch=True),
    Setting("dim", 4, number=int, least=1, most=1000, coordinates=True),
    # Fits run in float32, so a lambda above about 1e36 overflows, and its trial fails.
    Setting("lambda0", 1.0, number=float),
    Setting("lambda1", 1.0, number=float, applies=has_ability),
    Setting("lambda2", 10.0, number=float, applies=has_difficulty),
    ALPHA,
    Setting(
        "prior",
        "neutral",
        ("neutral", "paper"),
        applies=lambda switches: has_ability(switches) or has_difficulty(switches),
    ),
    Setting("max_iterations", 1000, number=int, least=1),
)


def variant_name(switches: Configuration) -> str:
    """Return the paper's name, with -s or -m for scalar or matrix ability, -d for difficulty."""
    base = "ste" if switches["kernel"] == "gaussian" else "tste"
    suffix = {"none": "", "scalar": "-s", "matrix": "-m"}[str(switches["ability"])]
    suffix += "-d" if has_difficulty(switches) else ""
    return f"crowd-{base}{suffix}" if suffix else base


@dataclass(frozen=True)
class Settings(KernelSettings):
    """One configuration, with a value for every hyperparameter, even those its variant ignores."""

    declared = SETTINGS
    kernel: str
    ability: str
    difficulty: bool
    dim: int
    lambda0: float
    lambda1: float
    lambda2: float
    alpha: float
    prior: str
    max_iterations: int
    #: Keeps the entries of each h equal, so that difficulty does not grow more flexible with `dim`.
    #: Only the reference model uses this option, and it cannot be searched.
    scalar_difficulty: bool = False
