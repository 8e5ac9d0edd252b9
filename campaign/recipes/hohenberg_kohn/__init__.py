"""Robledo Moreno, Carleo and Georges (2020): Figs. 1 to 3, and correlations beyond trained sizes.

Evaluations are tagged with the `part` of the study that they serve, datasets with their
`interaction`, and models with their `variant`.
"""

from campaign import Campaign
from campaign.recipes.hohenberg_kohn import (
    claims,
    correlation_figures,
    correlations,
    state_figures,
    states,
)

study = Campaign("hohenberg-kohn", seed=2020)
states.add(study)
correlations.add(study)
for section in (claims.judge, claims.targets, state_figures.draw, correlation_figures.draw):
    study.section(section)

if __name__ == "__main__":
    study.main()
