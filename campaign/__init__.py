"""Campaigns: stages and their graph, reuse of finished work, and reports."""

from typing import TYPE_CHECKING

from solvers.runtime.lazy import exports

if TYPE_CHECKING:
    from campaign.engine.execution import CampaignFailed as CampaignFailed
    from campaign.report.page import Page as Page
    from campaign.results import Run as Run
    from campaign.results import Series as Series
    from campaign.study import Campaign as Campaign

_MODULES = {
    "Campaign": "campaign.study",
    "CampaignFailed": "campaign.engine.execution",
    "Page": "campaign.report.page",
    "Run": "campaign.results",
    "Series": "campaign.results",
}
__all__ = list(_MODULES)
__getattr__ = exports(__name__, _MODULES)
