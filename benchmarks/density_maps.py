"""The comparison of the two correlators at N = 18 and 50, at the U that `workstation` leaves out.

    quenched run benchmarks/density_maps.py --out RUN

Run again, it resumes where it stopped. It repeats the U = 2 part of
the recipe hohenberg-kohn in the metal and in the insulator.
"""

from campaign import Campaign
from campaign.recipes.hohenberg_kohn import correlation_figures
from campaign.recipes.hohenberg_kohn.correlations import Rings

study = Campaign("density-maps", seed=2020)
for interaction in (1, 4):
    Rings(study, interaction, in_full=True).add()
study.section(correlation_figures.draw)

if __name__ == "__main__":
    study.main()
