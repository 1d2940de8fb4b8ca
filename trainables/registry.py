"""The model families, by their key in a search space. Other modules look them up here."""

from trainables.bayes.family import Bayes
from trainables.contract import Family
from trainables.crowdste.family import CrowdSTE
from trainables.custom.family import Custom
from trainables.multiview.family import Multiview

#: The family of the fast models that the findings refit many times, whichever model won.
REFERENCE = CrowdSTE()
#: The family of users' own estimators, whose variants a search space defines.
CUSTOM = Custom()
FAMILIES: dict[str, Family] = {
    family.name: family for family in (REFERENCE, Multiview(), Bayes(), CUSTOM)
}
