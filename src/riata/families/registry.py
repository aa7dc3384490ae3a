"""The families by name."""

from riata.families.base import Family
from riata.families.binomial import Binomial
from riata.families.cox import Cox
from riata.families.gaussian import Gaussian
from riata.families.multinomial import Multinomial
from riata.families.poisson import Poisson

FAMILIES: dict[str, type[Family]] = {
    family.name: family for family in (Gaussian, Binomial, Multinomial, Poisson, Cox)
}
