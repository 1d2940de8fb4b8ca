"""The multiview model in words, for the leaderboard, the report's summary and a paper's methods."""

from trainables.citations import Citation
from trainables.contract import Description
from trainables.multiview.settings import Settings

_CITATION = Citation(
    ("X. Lu", "J. Li", "K. Takeuchi", "H. Kashima"),
    "Multiview Representation Learning from Crowdsourced Triplet Comparisons",
    "WWW",
    2023,
)
_MEANINGS = {
    "dim": "Dimensions of each view",
    "distance": "Form of the distance",
    "kernel": "Kernel",
    "alpha": "Degrees of freedom of the Student-t kernel",
    "entropy": "More weight for a view that answers a triplet clearly",
    "learning_rate": "Learning rate",
    "preference_rate": "Learning rate of the participants' parameters",
    "weight_decay": "Weight decay",
    "embedding_penalty": "Penalty on the coordinates",
    "preference_penalty": "Penalty on the participants' preferences",
    "weights": "Pretrained weights",
    "freeze": "Frozen shared layers",
    "augment": "Strength of the image augmentation",
    "batch": "Images in a batch",
    "epochs": "Number of epochs",
    "start": "Initialisation",
    "ability_penalty": "Penalty on the participants' abilities",
    "deviation": "Standard deviation of an object's own deviation",
}


def describe(settings: Settings) -> Description:
    has_views, has_ability = settings.views > 1, settings.ability == "scalar"
    name = "One view + ability" if has_ability else "One view"
    return Description(
        f"{settings.views} views + preferences" if has_views else name,
        phrase=_phrase(settings),
        in_words=_in_words(settings),
        kind="multiview embeddings",
        meanings=_MEANINGS,
        citations=(_CITATION,),
        is_baseline=not (has_views or has_ability),
        models_workers=has_views or has_ability,
        has_worker_weights=has_views,
        views=settings.views,
        steps=1 if settings.encoder == "features" else settings.epochs,
    )


def _phrase(settings: Settings) -> str:
    if settings.views > 1:
        return (
            f"a model with {settings.views} separate embeddings (views) of the objects, which each "
            "participant weights differently"
        )
    if settings.ability == "scalar":
        return "a single embedding in which some participants answer more reliably than others"
    return "a single embedding that treats all participants alike"


def _in_words(settings: Settings) -> str:
    where = f" in each of {settings.views} views" if settings.views > 1 else ""
    how = {
        "resnet18": ", which a ResNet18 computed from its image",
        "features": ", which was a linear map of the kernel principal components of its features",
        "table": "",
    }
    said = [
        f"It represented each object as a point{where}{how[settings.encoder]}. The closer two "
        "objects were, the more likely a participant was to judge them alike."
    ]
    if settings.encoder == "features":
        said.append("The similarity of the pair's features also counted.")
    if settings.deviation:
        said.append("Each object that was shown also had a penalised deviation of its own.")
    if settings.views > 1:
        said.append(
            "Each participant had a preference for each view, and the views' similarities were "
            f"combined in a {settings.mixing} that was weighted by these preferences."
        )
    if settings.ability == "scalar":
        said.append(
            "Each participant had an ability parameter, which set how consistent their answers "
            "were."
        )
    return " ".join([*said, "The model was fitted by stochastic gradient descent."])
