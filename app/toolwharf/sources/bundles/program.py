"""A folder's Python files, and what each of them needs from outside the folder."""

import ast
import posixpath
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from toolwharf.core.catalog import Catalog
from toolwharf.core.errors import RequestError
from toolwharf.sandbox.imports import Use, modules_of, uses
from toolwharf.sources.bundles.files import Files
from toolwharf.sources.bundles.python import Import, imports, parse, source_text


@dataclass(frozen=True)
class Needs:
    """Of one file, together with the files that it imports."""

    tools: frozenset[Use]
    # Top-level packages, none of them optional.
    modules: frozenset[str]

    def tools_in(self, catalog: Catalog) -> set[str]:
        modules = modules_of(catalog)
        found = (modules.find(use.module, use.name) for use in self.tools if use.name)
        return {tool.name for tool in found if tool}

    def tools_missing_from(self, catalog: Catalog) -> set[str]:
        modules = modules_of(catalog)
        return {
            f"{use.module}__{use.name or '*'}"
            for use in self.tools
            if use.certain and modules.fault(use.module, use.name)
        }


def runnable(files: Files) -> dict[str, bytes]:
    """The files, with the Python ones in UTF-8."""
    return {
        p: source_text(data).encode() if p.endswith(".py") else data for p, data in files.items()
    }


def module_name(path: str) -> str:
    return path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


class Program:
    def __init__(self, files: Files, *, folder: str = "", are_scripts: bool = False) -> None:
        """Imports start at the top, and at `folder` or, for a script, at its own folder."""
        self._folder = folder
        self._are_scripts = are_scripts
        self.texts = {
            p: source_text(data) for p, data in sorted(files.items()) if p.endswith(".py")
        }
        self.trees: dict[str, ast.Module] = {}
        self.faults: dict[str, str] = {}
        for path, text in self.texts.items():
            try:
                self.trees[path] = parse(text, path, is_script=are_scripts)
            except RequestError as error:
                self.faults[path] = str(error)
        self._imports = {path: list(imports(tree)) for path, tree in self.trees.items()}
        self._uses = {p: {u._replace(line=0) for u in uses(self.texts[p])} for p in self.trees}
        self._folders = {folder for path in self.texts for folder in _folders_above(path)}

    def needs(self, path: str, *, function: str = "") -> Needs:
        """A module that only some other function imports is not needed."""
        roots = ("", posixpath.dirname(path) if self._are_scripts else self._folder)
        own = set() if self._are_scripts else set(self._packages_above(path))
        reached, unread, modules = {path, *own}, [path, *own], set()
        while unread:
            importer = unread.pop()
            for each in self._imports.get(importer, ()):
                if (found := self._resolve(each, importer, roots)) is not None:
                    unread += found - reached
                    reached |= found
                elif not each.is_optional and (
                    each.function is None or (importer, each.function) == (path, function)
                ):
                    modules.add(each.module.partition(".")[0])
        return Needs(
            tools=frozenset(use for each in reached for use in self._uses.get(each, ())),
            modules=frozenset(modules - {"generated"}),
        )

    def file_of(self, module: str, importer: str) -> str | None:
        """The file that a module's name stands for, as `importer` writes it."""
        return next(self._files_at(_places(module, importer, ("", self._folder))), None)

    def misplaced(self) -> dict[str, str]:
        """The packages whose import would find an own file, were it written from the top."""
        by_ending = {
            ".".join(parts[start:]): path
            for path in self.texts
            for parts in [module_name(path.removeprefix(self._folder)).split(".")]
            for start in range(len(parts))
        }
        found = {}
        for each in (each for in_file in self._imports.values() for each in in_file):
            package, _, rest = each.module.partition(".")
            meant = (each.module, rest, *(() if rest else each.names))
            if path := next(filter(None, map(by_ending.get, meant)), None):
                found[package] = path.removeprefix(self._folder)
        return found

    def _resolve(self, each: Import, importer: str, roots: tuple[str, ...]) -> set[str] | None:
        """The folder's own files that an import runs, or None if it is of something else."""
        places = _places(each.module, importer, roots)
        members = [posixpath.join(place, name) for place in places for name in each.names]
        found = set(self._files_at([*places, *members]))
        found |= {package for path in found for package in self._packages_above(path)}
        is_own = found or each.module.startswith(".") or self._folders.intersection(places)
        return found if is_own else None

    def _packages_above(self, path: str) -> Iterator[str]:
        return (p for f in _folders_above(path) if (p := f"{f}/__init__.py") in self.texts)

    def _files_at(self, places: Iterable[str]) -> Iterator[str]:
        for place in places:
            yield from (p for p in (f"{place}/__init__.py", f"{place}.py") if p in self.texts)


def _places(module: str, importer: str, roots: tuple[str, ...]) -> list[str]:
    name = module.lstrip(".")
    if level := len(module) - len(name):
        roots = ("/".join(importer.split("/")[:-level]),)
    return [posixpath.join(root, name.replace(".", "/")).rstrip("/") for root in roots]


def _folders_above(path: str) -> Iterator[str]:
    while path := posixpath.dirname(path):
        yield path
