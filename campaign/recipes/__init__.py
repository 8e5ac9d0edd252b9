"""The built-in campaigns. Each is an ordinary script, run as ``quenched run NAME``."""
