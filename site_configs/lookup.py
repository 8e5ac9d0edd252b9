"""Finding and reading a site by its name or path."""

import difflib
import os
import tomllib
from pathlib import Path

from site_configs.schema import Site, SiteError, site_from


def _folders() -> list[Path]:
    """In order of precedence, so that a user's own `local` replaces the shipped one."""
    listed = os.environ.get("QUENCHED_SITES", "").split(os.pathsep)
    config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    return [
        *(Path(folder) for folder in listed if folder),
        config / "quenched" / "sites",
        Path(__file__).parent,
    ]


def _files() -> dict[str, Path]:
    return {path.stem: path for folder in reversed(_folders()) for path in folder.glob("*.toml")}


def names() -> list[str]:
    """The sites that can be loaded by name."""
    return sorted(_files())


def _find(name: str) -> Path:
    files = _files()
    if name in files:
        return files[name]
    path = Path(name).expanduser()
    if path.is_file():
        return path
    if path.suffix in (".toml", ".py") or os.sep in name:
        raise SiteError(f"site file {name} does not exist")
    nearest = difflib.get_close_matches(name, files, n=1)
    hint = f"did you mean {nearest[0]!r}? " if nearest else ""
    raise SiteError(f"unknown site {name!r}; {hint}known sites: {', '.join(sorted(files))}")


def load(site: str | os.PathLike[str] | Site = "local") -> Site:
    """The site of this name, TOML file, or Python file that defines a Parsl `config`."""
    if isinstance(site, Site):
        return site
    path = _find(os.fspath(site)).absolute()
    if path.suffix == ".py":
        return site_from({"scheduler": "local", "parsl_config": path}, path.stem)
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        for key in ("parsl_config", "numba_cache"):
            if isinstance(table.get(key), str):
                table[key] = path.parent / Path(table[key]).expanduser()
        return site_from(table, path.stem)
    except UnicodeDecodeError:
        raise SiteError(f"site file {path} is not UTF-8 text: save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise SiteError(f"site file {path} is not valid TOML: {error}") from None
    except (OSError, ValueError) as error:
        raise SiteError(f"site file {path}: {error}") from None
