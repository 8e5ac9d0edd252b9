"""Sites: where a campaign runs, as validated TOML files, shipped or the user's own."""

from site_configs.lookup import load, names
from site_configs.schema import KINDS, Kind, Resources, Site, SiteError

__all__ = ["KINDS", "Kind", "Resources", "Site", "SiteError", "load", "names"]
