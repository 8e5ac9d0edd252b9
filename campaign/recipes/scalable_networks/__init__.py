"""Saraceni, Cantori and Pilati (2020): Figs. 1 and 5 to 11, with `periodic` beside their networks.

All networks get the same data, optimiser, schedule and finish. Stages are tagged with the
`figure` that they serve, the `family` of their system and their `protocol`.
"""

from campaign import Campaign
from campaign.recipes.scalable_networks import (
    chains,
    claims,
    comparison,
    far_couplings,
    figures,
    speckle,
)
from campaign.recipes.scalable_networks.stages import Stages

study = Campaign("scalable-networks", seed=2020)
for part in (speckle, chains, far_couplings):
    part.add(Stages(study))
for section in (claims.judge, comparison.compare, figures.draw):
    study.section(section)

if __name__ == "__main__":
    study.main()
