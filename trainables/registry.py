"""The model families, by their key in a space. No other module names one."""

from trainables.bayes.family import Bayes
from trainables.contract import Family
from trainables.crowdste.family import CrowdSTE
from trainables.custom.family import Custom
from trainables.multiview.family import Multiview

#: The family whose quick models the findings fit many times, whatever model has won.
REFERENCE = CrowdSTE()
#: The family of users' own estimators, whose variants a search space defines.
CUSTOM = Custom()
FAMILIES: dict[str, Family] = {
    family.name: family for family in (REFERENCE, Multiview(), Bayes(), CUSTOM)
}
