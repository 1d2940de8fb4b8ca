"""The hyperparameters of the multiview network. Its variants differ in their number of views."""

from dataclasses import dataclass, replace
from typing import Self

from trainables.multiview.weights import fetch_weights
from trainables.settings import ALPHA, Configuration, KernelSettings, Setting


def has_preferences(known: Configuration) -> bool:
    return known["views"] != 1


def _network(known: Configuration) -> bool:
    return known.get("encoder") not in ("table", "features")


def _embeds_new(known: Configuration) -> bool:
    return known.get("encoder") != "table"


def _has_ability(known: Configuration) -> bool:
    return known.get("ability") != "none"


def _has_workers(known: Configuration) -> bool:
    return has_preferences(known) or _has_ability(known)


def _pretrained(known: Configuration) -> bool:
    return _network(known) and known.get("weights") != "none"


def _from_scratch(known: Configuration) -> bool:
    return _network(known) and known.get("weights", "none") == "none"


def _trunk_sees_images(known: Configuration) -> bool:
    frozen = known.get("freeze") is True and known.get("weights", "none") != "none"
    return _network(known) and not frozen


SETTINGS = (
    Setting("views", 2, number=int, least=1, most=64, switch=True, coordinates=True),
    Setting(
        "encoder",
        "resnet18",
        ("resnet18", "table", "features"),
        reads_images=("resnet18",),
        reads_features=("features",),
    ),
    Setting("dim", 10, number=int, least=1, most=1000, coordinates=True),
    Setting("distance", "plain", ("plain", "squared")),
    Setting("kernel", "gaussian", ("gaussian", "student_t")),
    ALPHA,
    Setting("entropy", True, (False, True), applies=has_preferences),
    Setting("learning_rate", 0.002, number=float, least=1e-9, most=10),
    Setting("preference_rate", 0.03, number=float, most=10, applies=_has_workers),
    Setting("weight_decay", 1e-4, number=float, applies=_network),
    Setting("embedding_penalty", 0.3, number=float),
    Setting("preference_penalty", 1.0, number=float, applies=has_preferences),
    Setting("weights", "none", ("none", "imagenet"), applies=_network, fetch=fetch_weights),
    Setting("freeze", False, (False, True), applies=_pretrained),
    Setting("augment", 1.0, number=float, most=4, applies=_trunk_sees_images),
    Setting("batch", 100, number=int, least=4, applies=_network),
    Setting("epochs", 40, number=int, least=1),
    Setting("start", "random", ("random", "smooth"), applies=_from_scratch),
    Setting("mixing", "sum", ("sum", "product"), applies=has_preferences),
    Setting("ability", "none", ("none", "scalar"), needs_workers=True),
    Setting("ability_penalty", 2.0, number=float, applies=_has_ability),
    Setting("deviation", 0.0, number=float, most=100, applies=_embeds_new),
)


@dataclass(frozen=True)
class Settings(KernelSettings):
    """One configuration, with a value for every hyperparameter, even those that have no effect."""

    declared = SETTINGS
    views: int
    encoder: str
    dim: int
    distance: str
    kernel: str
    alpha: float
    entropy: bool
    learning_rate: float
    preference_rate: float
    weight_decay: float
    embedding_penalty: float
    preference_penalty: float
    weights: str
    freeze: bool
    augment: float
    batch: int
    epochs: int
    start: str
    mixing: str
    ability: str
    ability_penalty: float
    deviation: float

    @classmethod
    def of(cls, configuration: Configuration) -> Self:
        settings = super().of(configuration)  # Only pretrained weights can be frozen.
        return replace(
            settings,
            freeze=settings.freeze and settings.weights != "none",
            deviation=settings.deviation * _embeds_new(configuration),
        )
