"""Work that every run repeats on files that no test changes is done once in a test process.

Only the built-in task files, the demo's rows and the installed packages are remembered. A test's own files are
always read, and a child process reads everything.
"""

import copy
import sys
import sysconfig
from functools import cache, wraps
from importlib import metadata
from pathlib import Path

from vl_harness_builtin.datasets.formats import FORMATS
from vl_tasks import _registry
from vl_tasks._spec import catalog


def remember_built_in_tasks(monkeypatch, folder):
    read, fill = catalog.read_document, catalog.Catalog.__init__
    read_once = cache(read)

    @cache
    def built_in_catalog():
        only = object.__new__(catalog.Catalog)
        fill(only, [folder])
        return only

    def read_document(path):
        return read_once(path) if path.is_relative_to(folder) else read(path)

    def fill_catalog(self, built_in_folders, other_folders=()):
        other_folders = list(other_folders)
        if set(other_folders) - {folder} or list(built_in_folders) != [folder]:
            fill(self, built_in_folders, other_folders)
        else:
            vars(self).update({name: copy.copy(value) for name, value in vars(built_in_catalog()).items()})

    monkeypatch.setattr(catalog, "read_document", read_document)
    monkeypatch.setattr(catalog.Catalog, "__init__", fill_catalog)


def remember_installed_packages(monkeypatch):
    installed = Path(sysconfig.get_path("purelib"))

    def remember(name):
        read, known = getattr(metadata.PathDistribution, name).fget, {}

        def get(package):
            if package._path not in known and package._path.parent == installed:
                known[package._path] = read(package)
            return known[package._path] if package._path in known else read(package)

        monkeypatch.setattr(metadata.PathDistribution, name, property(get), raising=False)

    remember("metadata")
    remember("entry_points")


def remember_entry_points(monkeypatch):
    find, usual_path = _registry.entry_points, list(sys.path)
    find_once = cache(find)

    def entry_points(group):
        return find_once(group=group) if sys.path == usual_path else find(group=group)

    monkeypatch.setattr(_registry, "entry_points", entry_points)


def remember_drawn_scenes(monkeypatch):
    """The rows of the demo tasks. Those of a run that stops early are not drawn ahead."""
    draw, known = FORMATS["drawn_scenes"], {}

    @wraps(draw)
    def read_scenes(path, **options):
        key, rows = repr(options), []
        for row in known.get(key) or draw(path, **options):
            rows.append(row)
            yield copy.deepcopy(row)
        known[key] = rows

    monkeypatch.setitem(FORMATS, "drawn_scenes", read_scenes)
