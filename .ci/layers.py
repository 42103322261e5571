"""Checks that imports point one way. Usage: python3 .ci/layers.py [CRATE_FOLDER...]

Between crates, each `Cargo.toml` gives `[package.metadata.relevo] layer = N`, and a
crate may depend only on lower layers. Development dependencies do not count.

Inside a crate, the check reads the module tree of `src` and follows every path to the
module that it leads to. Each parent then has one graph, whose nodes are its children,
each with everything under it, and the parent's own code. A circle in any graph fails,
and so does a glob import that is not a `pub use`. Code under `#[cfg(test)]` is left out.

The check reads tokens and compiles nothing. It therefore cannot see a dependency that
has no path, such as a method from another module's `impl` or a `#[macro_use]` macro.
"""

from __future__ import annotations

import argparse
import re
import sys
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

# Crates in these folders only test or measure the product, so they need no layer.
SUPPORT_FOLDERS = {"benches", "fixtures"}

ITEM_KEYWORDS = {"const", "enum", "fn", "static", "struct", "trait", "type", "union"}
ITEM_OPENERS = ITEM_KEYWORDS | {"async", "impl", "mod", "pub", "unsafe", "use"}

TOKEN = re.compile(
    r"""
      (?P<blank>   \s+ | //[^\n]* )
    | (?P<comment> /\* )
    | (?P<literal> [bc]?r(?P<fence>\#*)".*?"(?P=fence)
                 | [bc]?"(?:\\.|[^"\\])*"
                 | b?'(?:\\.[^']*|[^'\\])'
                 | '\w+ )
    | (?:r\#)?(?P<word> \w+ )
    | (?P<mark>    :: | \.\. | . )
    """,
    re.VERBOSE | re.DOTALL,
)
COMMENT_EDGE = re.compile(r"/\*|\*/")

Segments = tuple[str, ...]


class Unreadable(Exception):
    """The tree is not one that the check can read, so it has no verdict."""


# Reading Rust text as tokens.


@dataclass
class Token:
    """A word, a literal, a mark, or an opening bracket with the tokens that it encloses."""

    text: str
    line: int
    inside: list[Token] = field(default_factory=list)


def tokenize(source: str) -> list[Token]:
    """Drops comments, and keeps each string, character and lifetime as one token."""
    levels: list[list[Token]] = [[]]
    position = 0
    line = 1
    while match := TOKEN.match(source, position):
        end = match.end()
        if match["comment"]:
            end = end_of_comment(source, position)
        elif match["literal"]:
            levels[-1].append(Token(match["literal"], line))
        elif match["mark"] in (")", "]", "}") and len(levels) > 1:
            levels.pop()
        elif not match["blank"]:
            token = Token(match["word"] or match["mark"], line)
            levels[-1].append(token)
            if token.text in ("(", "[", "{"):
                levels.append(token.inside)
        line += source.count("\n", position, end)
        position = end
    return levels[0]


def end_of_comment(source: str, start: int) -> int:
    """Rust's block comments nest, which a regular expression cannot follow."""
    depth = 0
    for edge in COMMENT_EDGE.finditer(source, start):
        depth += 1 if edge[0] == "/*" else -1
        if depth == 0:
            return edge.end()
    return len(source)


class Cursor:
    """A position in a list of tokens."""

    def __init__(self, tokens: list[Token]) -> None:
        self.tokens = tokens
        self.position = 0

    def peek(self, offset: int = 0) -> str:
        """The text of a nearby token, which is empty beyond either end."""
        index = self.position + offset
        return self.tokens[index].text if 0 <= index < len(self.tokens) else ""

    def take(self) -> Token:
        self.position += 1
        return self.tokens[self.position - 1]

    def skip(self, text: str) -> bool:
        """Moves past the next token if it has this text, and says whether it did."""
        is_next = self.peek() == text
        if is_next:
            self.position += 1
        return is_next


# Reading tokens as a tree of modules.


@dataclass(frozen=True)
class Reference:
    """A path as it is written, in a `use` or in code. A glob ends in `*`."""

    segments: Segments
    file: Path
    line: int
    is_reexport: bool = False


@dataclass(eq=False)
class Module:
    """What one module defines, imports and mentions, without its children's code."""

    name: str
    parent: Module | None
    file: Path
    children_folder: Path
    children: dict[str, Module] = field(default_factory=dict)
    items: set[str] = field(default_factory=set)
    # By the name that they bind, or `*`. Platforms can bind one name in several ways.
    imports: dict[str, list[Reference]] = field(default_factory=dict)
    paths_in_code: list[Reference] = field(default_factory=list)

    def lineage(self) -> list[Module]:
        """The modules from the crate's root down to this one."""
        above = self.parent.lineage() if self.parent else []
        return [*above, self]

    def with_descendants(self) -> Iterator[Module]:
        yield self
        for child in self.children.values():
            yield from child.with_descendants()

    def full_name(self) -> str:
        return "::".join(module.name for module in self.lineage())


def read_file(module: Module) -> None:
    tokens = tokenize(module.file.read_text(encoding="utf-8"))
    read_code(module, tokens, is_top_level=True)


def read_code(module: Module, tokens: list[Token], *, is_top_level: bool) -> None:
    """Records in `module` the children, items, imports and paths among `tokens`."""
    cursor = Cursor(tokens)
    # The files that attributes have named for the next `mod`.
    named_files: list[str] = []
    while cursor.peek():
        if skip_test_code(cursor):
            named_files = []
            continue
        is_public = cursor.skip("pub")
        if is_public:
            # The path of `pub(in crate::x)` imports nothing.
            cursor.skip("(")
        if cursor.skip("use"):
            read_use_tree(module, cursor, (), is_reexport=is_public)
        elif cursor.skip("mod"):
            read_child(module, cursor, named_files)
            named_files = []
        elif cursor.peek().isidentifier():
            if is_top_level and cursor.peek(-1) in ITEM_KEYWORDS:
                module.items.add(cursor.peek())
            read_path(module, cursor)
        elif cursor.peek():
            is_item_macro = is_top_level and cursor.peek(-1) == "!"
            is_attribute = cursor.peek(-1) == "#"
            enclosed = cursor.take().inside
            if is_attribute:
                named_files.extend(files_in_attribute(enclosed))
            if is_item_macro:
                module.items.update(name_given_to_macro(enclosed))
            read_code(module, enclosed, is_top_level=is_item_macro)


def name_given_to_macro(arguments: list[Token]) -> list[str]:
    """A macro among the items, like `id_type!(CardId)`, is taken to define its first word."""
    words = [token.text for token in arguments if token.text.isidentifier()]
    return words[:1]


def files_in_attribute(attribute: list[Token]) -> list[str]:
    """The file in `path = "…"`, which may be within `cfg_attr(…)`."""
    cursor = Cursor(attribute)
    if cursor.skip("cfg_attr"):
        cursor = Cursor(cursor.take().inside)
    files = []
    while cursor.peek():
        if cursor.take().text == "path" and cursor.skip("="):
            files.append(cursor.take().text.strip('"'))
    return files


def skip_test_code(cursor: Cursor) -> bool:
    """Moves past an item under `#[cfg(test)]` if one is next, and says whether it did."""
    if cursor.peek() != "#":
        return False
    covers_module = cursor.peek(1) == "!"
    offset = 2 if covers_module else 1
    if cursor.peek(offset) != "[":
        return False
    if not requires_test(cursor.tokens[cursor.position + offset].inside):
        return False
    if covers_module:
        cursor.position = len(cursor.tokens)
        return True
    while cursor.skip("#"):
        cursor.skip("[")
    endings = (";", "{") if cursor.peek() in ITEM_OPENERS else (";", "{", ",")
    while cursor.peek():
        if cursor.take().text in endings:
            break
    return True


def requires_test(condition: list[Token]) -> bool:
    """True for `cfg(test)` and `cfg(all(test, …))`, but not under `not` or `any`."""
    cursor = Cursor(condition)
    while cursor.peek():
        if cursor.peek() in ("cfg", "all") and cursor.peek(1) == "(":
            cursor.take()
            terms = cursor.take().inside
            if any(term.text == "test" for term in terms) or requires_test(terms):
                return True
        else:
            cursor.take()
    return False


def read_use_tree(
    module: Module, cursor: Cursor, prefix: Segments, *, is_reexport: bool
) -> None:
    """Records each leaf of a tree like `a::{self, b as c, d::*}`."""
    segments = prefix
    if cursor.skip("::"):
        # The path starts in another crate, and no module has this name.
        segments = ("",)
    while cursor.peek(1) == "::" or cursor.peek() == "$":
        if cursor.skip("$"):
            continue
        segments = (*segments, cursor.take().text)
        cursor.skip("::")
    leaf = cursor.take()
    if leaf.text == "{":
        branches = Cursor(leaf.inside)
        while branches.peek():
            read_use_tree(module, branches, segments, is_reexport=is_reexport)
            branches.skip(",")
        return
    if leaf.text != "self" or not segments:
        segments = (*segments, leaf.text)
    name = cursor.take().text if cursor.skip("as") else segments[-1]
    reference = Reference(segments, module.file, leaf.line, is_reexport)
    module.imports.setdefault(name, []).append(reference)


def read_child(parent: Module, cursor: Cursor, named_files: list[str]) -> None:
    """Reads what follows the keyword in `mod name;` or `mod name { … }`."""
    if not cursor.peek().isidentifier():
        # A macro's template, as in `mod $name`.
        return
    name = cursor.take()
    folder = parent.children_folder / name.text
    new_child = Module(name.text, parent, parent.file, folder)
    child = parent.children.setdefault(name.text, new_child)
    if cursor.peek() == "{":
        read_code(child, cursor.take().inside, is_top_level=True)
        return
    candidates = [folder.with_suffix(".rs"), folder / "mod.rs"]
    candidates += [parent.file.parent / file for file in named_files]
    files = [file for file in candidates if file.is_file()]
    if not files:
        raise Unreadable(f"{parent.file}:{name.line}: `mod {name.text}` has no file")
    # The files for all platforms are read, so that the verdict is the same on each.
    for file in files:
        child.file = file
        read_file(child)


def read_path(module: Module, cursor: Cursor) -> None:
    """Records a path in code, which may be a single word."""
    before = cursor.peek(-1)
    first = cursor.take()
    segments = [first.text]
    while cursor.peek() == "::" and cursor.peek(1).isidentifier():
        cursor.take()
        segments.append(cursor.take().text)
    is_member = before in (".", "::")
    is_declared = before in ("fn", "let") or cursor.peek() == ":"
    if is_member or (is_declared and len(segments) == 1):
        return
    module.paths_in_code.append(Reference(tuple(segments), module.file, first.line))


# Following a path to the module that it leads to.


class Resolver:
    """Follows paths on behalf of one importing module.

    A path is followed while it stays among the importer's ancestors, through their
    imports too. It ends at an item that an ancestor defines, or at the first module off
    that line, because everything under a sibling counts for that sibling.
    """

    def __init__(self, importer: Module) -> None:
        self.lineage = importer.lineage()

    def follow(
        self, scope: Module, path: Segments, seen: frozenset[Reference] = frozenset()
    ) -> set[Module]:
        """The modules where `path` ends; none if it leaves the crate."""
        if scope not in self.lineage:
            return {scope}
        if not path:
            return set()
        name = path[0]
        # A function can share its name with a module, so only a longer path prefers the module.
        may_be_module = len(path) > 1 or name not in scope.imports
        module = step(scope, name)
        if module and may_be_module:
            return self.follow(module, path[1:], seen)
        if name in scope.items and name not in scope.imports:
            return {scope}
        ends: set[Module] = set()
        for source in sources_of(scope, name):
            if source in seen:
                continue
            rest = path if source.segments[-1] == "*" else path[1:]
            start = tuple(segment for segment in source.segments if segment != "*")
            ends |= self.follow(scope, start + rest, seen | {source})
        if module and not ends:
            return self.follow(module, (), seen)
        return ends


def step(scope: Module, name: str) -> Module | None:
    """The module that one segment names, as seen from `scope`."""
    if name == "crate":
        return scope.lineage()[0]
    if name == "self":
        return scope
    if name == "super":
        return scope.parent
    return scope.children.get(name)


def sources_of(
    scope: Module, name: str, seen: frozenset[Module] = frozenset()
) -> list[Reference]:
    """The imports that bring `name` into `scope`, by name or else by glob."""
    if name == "*":
        return []
    if name in scope.imports:
        return scope.imports[name]
    globs = []
    for glob in scope.imports.get("*", []):
        origin = module_at(scope, glob.segments[:-1])
        if origin and origin not in seen and offers(origin, name, seen | {scope}):
            globs.append(glob)
    return globs


def offers(module: Module, name: str, seen: frozenset[Module]) -> bool:
    """Whether a glob over `module` brings in `name`."""
    if name in module.items or name in module.children:
        return True
    return any(source.is_reexport for source in sources_of(module, name, seen))


def module_at(scope: Module, path: Segments) -> Module | None:
    for name in path:
        module = step(scope, name)
        if module is None:
            return None
        scope = module
    return scope


# Finding circles among modules.


@dataclass(frozen=True)
class Edge:
    """One import, between two children of `parent` or between a child and `parent`."""

    parent: Module
    source: Module
    target: Module
    reference: Reference


def edges_from(importer: Module) -> Iterator[Edge]:
    resolver = Resolver(importer)
    lineage = importer.lineage()
    for reference in references_of(importer, resolver):
        for target in resolver.follow(importer, reference.segments):
            parent = target if target in lineage else target.parent
            if parent is None or target is importer:
                continue
            if parent is not importer:
                branch = lineage[lineage.index(parent) + 1]
                yield Edge(parent, branch, target, reference)
            elif not reference.is_reexport:
                yield Edge(parent, importer, target, reference)


def references_of(module: Module, resolver: Resolver) -> Iterator[Reference]:
    """Every import, and every path in code that an import does not already stand for."""
    for imports in module.imports.values():
        yield from imports
    for path in module.paths_in_code:
        first = path.segments[0]
        sources = sources_of(module, first)
        if len(path.segments) == 1 and not sources:
            # A local name, even if a child module is called the same.
            continue
        is_covered = any(
            not source.is_reexport and resolver.follow(module, source.segments)
            for source in sources
        )
        if not is_covered:
            yield path


def circles_among(edges: list[Edge]) -> Iterator[list[Edge]]:
    """The edges within each largest group of modules that all reach each other."""
    targets: dict[Module, set[Module]] = defaultdict(set)
    for edge in edges:
        targets[edge.source].add(edge.target)
    reach = {module: reachable(module, targets) for module in list(targets)}
    reported: set[Module] = set()
    for module, reached in reach.items():
        group = {other for other in reached if module in reach.get(other, ())}
        if group - reported:
            reported |= group
            yield [edge for edge in edges if {edge.source, edge.target} <= group]


def reachable(start: Module, targets: dict[Module, set[Module]]) -> set[Module]:
    reached: set[Module] = set()
    waiting = [start]
    while waiting:
        new = targets[waiting.pop()] - reached
        reached |= new
        waiting.extend(new)
    return reached


def describe_circle(edges: list[Edge], workspace: Path) -> str:
    parent = edges[0].parent

    def label(module: Module) -> str:
        return "(its own code)" if module is parent else module.name

    paths_by_place: dict[str, set[str]] = defaultdict(set)
    for edge in sorted(
        edges, key=lambda edge: (label(edge.source), label(edge.target))
    ):
        file = edge.reference.file.relative_to(workspace)
        arrow = f"{label(edge.source)} -> {label(edge.target)}"
        place = f"{file}:{edge.reference.line}: {arrow}"
        paths_by_place[place].add("::".join(edge.reference.segments))

    members = sorted({label(edge.source) for edge in edges})
    lines = [f"circle in {parent.full_name()}: {', '.join(members)}"]
    for place, paths in paths_by_place.items():
        lines.append(f"  {place}: {', '.join(sorted(paths))}")
    return "\n".join(lines)


def module_faults(root: Module, workspace: Path) -> Iterator[str]:
    graphs: dict[Module, list[Edge]] = defaultdict(list)
    for module in root.with_descendants():
        for edge in edges_from(module):
            graphs[edge.parent].append(edge)
        for glob in module.imports.get("*", []):
            if not glob.is_reexport:
                place = f"{glob.file.relative_to(workspace)}:{glob.line}"
                path = "::".join(glob.segments)
                yield f"{place}: glob import `{path}`; name what is used"
    for edges in graphs.values():
        for circle in circles_among(edges):
            yield describe_circle(circle, workspace)


# Crates and their layers.


@dataclass
class Crate:
    """A member of the workspace."""

    name: str
    folder: Path
    layer: int | None
    # The package behind each key of the manifest's dependency tables.
    dependencies: dict[str, str]


def read_manifest(folder: Path) -> dict[str, Any]:
    return tomllib.loads((folder / "Cargo.toml").read_text(encoding="utf-8"))


def read_crates(workspace: Path) -> list[Crate]:
    settings = read_manifest(workspace)["workspace"]
    shared = settings.get("dependencies", {})
    crates = []
    for pattern in settings["members"]:
        for folder in sorted(workspace.glob(pattern)):
            manifest = read_manifest(folder)
            package = manifest["package"]
            layer = package.get("metadata", {}).get("relevo", {}).get("layer")
            dependencies = dependencies_of(manifest, shared)
            crates.append(Crate(package["name"], folder, layer, dependencies))
    return crates


def dependencies_of(manifest: dict[str, Any], shared: dict[str, Any]) -> dict[str, str]:
    packages = {}
    for section in [manifest, *manifest.get("target", {}).values()]:
        for table in ("dependencies", "build-dependencies"):
            for key, entry in section.get(table, {}).items():
                is_shared = isinstance(entry, dict) and entry.get("workspace")
                details = shared[key] if is_shared else entry
                is_renamed = isinstance(details, dict) and "package" in details
                packages[key] = details["package"] if is_renamed else key
    return packages


def layer_faults(crate: Crate, crates: list[Crate], workspace: Path) -> Iterator[str]:
    manifest = crate.folder / "Cargo.toml"
    shown = manifest.relative_to(workspace)
    if crate.layer is None:
        if shown.parts[0] not in SUPPORT_FOLDERS:
            yield f"{shown}: {crate.name} has no layer; add `layer = N` under [package.metadata.relevo]"
        return
    layers = {other.name: other.layer for other in crates}
    for key, package in crate.dependencies.items():
        if package not in layers:
            continue
        layer = layers[package]
        if layer is None or layer >= crate.layer:
            standing = "no layer" if layer is None else f"layer {layer}"
            yield (
                f"{shown}:{line_of_dependency(manifest, key)}: {crate.name} (layer {crate.layer}) "
                f"depends on {package} ({standing}), but may depend only on lower layers"
            )


def line_of_dependency(manifest: Path, key: str) -> int:
    """tomllib keeps no positions, so this looks for the key in the text."""
    declaration = re.compile(rf'(\[.*dependencies\.)?"?{re.escape(key)}"?\s*[.=\]]')
    lines = manifest.read_text(encoding="utf-8").splitlines()
    for number, line in enumerate(lines, start=1):
        if declaration.match(line.strip()):
            return number
    return 1


def read_roots(crate: Crate) -> Iterator[Module]:
    """The module tree of the crate's library, and that of each of its programs."""
    for pattern in ("lib.rs", "main.rs", "bin/*.rs", "bin/*/main.rs"):
        for file in sorted((crate.folder / "src").glob(pattern)):
            root = Module(crate.name, None, file, file.parent)
            read_file(root)
            yield root


def check(workspace: Path, folders: list[Path]) -> list[str]:
    """Describes each fault of the crates in `folders`, or of all if none is given."""
    crates = read_crates(workspace)
    for folder in folders:
        if all(crate.folder != folder for crate in crates):
            raise Unreadable(f"{folder} is not the folder of a crate of this workspace")
    faults: list[str] = []
    for crate in crates:
        if folders and crate.folder not in folders:
            continue
        faults.extend(layer_faults(crate, crates, workspace))
        for root in read_roots(crate):
            faults.extend(module_faults(root, workspace))
    return faults


def main() -> int:
    parser = argparse.ArgumentParser(description="Checks that imports point one way.")
    parser.add_argument("folders", nargs="*", type=Path, metavar="CRATE_FOLDER")
    folders = [folder.resolve() for folder in parser.parse_args().folders]
    workspace = Path(__file__).resolve().parent.parent
    try:
        faults = check(workspace, folders)
    except Unreadable as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    for fault in faults:
        print(fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
