"""Runs layers.py on small workspaces. Usage: python3 .ci/test_layers.py"""

import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path


class WorkspaceTest(unittest.TestCase):
    """Gives each test a workspace with a copy of the check and one crate, `app`."""

    def setUp(self) -> None:
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.members: list[str] = []
        (self.root / ".ci").mkdir()
        shutil.copy(Path(__file__).with_name("layers.py"), self.root / ".ci")
        self.add_crate("app", layer=2)

    def write(self, path: str, text: str) -> None:
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, encoding="utf-8")

    def add_crate(self, folder: str, layer: int | None, tables: str = "") -> None:
        manifest = f'[package]\nname = "{Path(folder).name}"\n'
        if layer is not None:
            manifest += f"[package.metadata.relevo]\nlayer = {layer}\n"
        self.write(f"{folder}/Cargo.toml", manifest + tables)
        self.members.append(folder)
        self.write("Cargo.toml", f"[workspace]\nmembers = {self.members}\n")

    def sources(self, **modules: str) -> None:
        """Writes the files of `app`. The name `a_b` stands for `src/a/b.rs`."""
        for name, text in modules.items():
            self.write(f"app/src/{name.replace('_', '/')}.rs", text)

    def expect(self, status: int, *folders: str) -> str:
        """Runs the check, asserts its exit status and returns what it printed."""
        command = [sys.executable, ".ci/layers.py", *folders]
        result = subprocess.run(
            command, cwd=self.root, capture_output=True, text=True, check=False
        )
        output = result.stdout + result.stderr
        self.assertEqual(result.returncode, status, output)
        self.assertNotIn("Traceback", output)
        return output


class CrateLayers(WorkspaceTest):
    def test_a_lower_layer_and_any_development_dependency_pass(self) -> None:
        self.add_crate("top", 3, '[dependencies]\napp = "1"\nserde = "1"')
        self.add_crate("base", 1, '[dev-dependencies]\ntop = "1"')
        self.assertEqual(self.expect(0), "")

    def test_a_higher_layer_fails(self) -> None:
        self.add_crate("base", 1, '[dependencies]\napp = "1"')
        expected = "base/Cargo.toml:6: base (layer 1) depends on app (layer 2)"
        self.assertIn(expected, self.expect(1))

    def test_the_same_layer_fails_even_renamed_and_for_one_platform(self) -> None:
        tables = "[target.'cfg(unix)'.dependencies]\nother = { package = 'app' }"
        self.add_crate("peer", 2, tables)
        self.assertIn("peer (layer 2) depends on app (layer 2)", self.expect(1))

    def test_only_a_product_crate_needs_a_layer(self) -> None:
        self.add_crate("fixtures/helper", None, '[dependencies]\napp = "1"')
        self.expect(0)
        self.add_crate("new", None)
        self.assertIn("new has no layer", self.expect(1))

    def test_folders_narrow_the_check_and_must_be_crates(self) -> None:
        self.add_crate("new", None)
        self.expect(0, "app")
        self.expect(1, "new")
        self.assertIn("not the folder of a crate", self.expect(2, "app/src"))


class ModuleCircles(WorkspaceTest):
    def test_imports_that_point_one_way_pass(self) -> None:
        self.sources(
            lib="mod a; mod b; mod c; pub use a::A; pub use c::*;",
            a="use crate::{b::B, C}; pub struct A;",
            b="use std::fmt; pub struct B(super::C);",
            c="pub struct C;",
        )
        self.assertEqual(self.expect(0), "")

    def test_a_circle_is_shown_with_each_of_its_imports_and_no_other(self) -> None:
        self.sources(
            lib="mod a; mod b; mod c; mod d;",
            a="use crate::{\n    b::{self, B},\n    d::D,\n};",
            b="/* one\ntwo */\nfn f() { super::c::g() }",
            c="use self::super::a::A as Other;",
            d="",
        )
        expected = [
            "circle in app: a, b, c",
            "  app/src/a.rs:2: a -> b: crate::b, crate::b::B",
            "  app/src/b.rs:3: b -> c: super::c::g",
            "  app/src/c.rs:1: c -> a: self::super::a::A",
        ]
        self.assertEqual(self.expect(1).splitlines(), expected)

    def test_anything_under_a_sibling_counts_for_it(self) -> None:
        self.sources(
            lib="mod a; mod b;",
            a_mod="mod x; mod y;",
            a_x="use crate::b::B;",
            a_y="",
            b="use crate::a::y::Y;",
        )
        self.assertIn("app/src/a/x.rs:1: a -> b", self.expect(1))

    def test_a_circle_is_found_at_any_depth(self) -> None:
        self.sources(
            main="mod a;",
            a="mod x; mod y { use crate::a::x::X; }",
            a_x="use super::y::Y;",
        )
        self.assertIn("circle in app::a: x, y", self.expect(1))

    def test_a_reexported_name_counts_for_the_module_that_defines_it(self) -> None:
        for reexport in ("pub use a::A;", "pub(crate) use self::a::*;"):
            for definition in ("pub struct A;", "id_type!(A);"):
                with self.subTest(reexport=reexport, definition=definition):
                    self.sources(
                        lib=f"mod a; mod b; {reexport}",
                        a="mod inner; pub use inner::*; use crate::b::B;",
                        a_inner=definition,
                        b="use crate::A;",
                    )
                    self.assertIn("b -> a: crate::A", self.expect(1))

    def test_a_path_through_an_imported_ancestor_counts(self) -> None:
        self.sources(
            lib="mod a;",
            a="mod x; mod y;",
            a_x="use crate::a; fn f() { a::y::g() }",
            a_y="use super::x::f;",
        )
        self.assertIn("x -> y: a::y::g", self.expect(1))

    def test_a_parent_and_a_child_that_use_each_other_fail(self) -> None:
        for usage in (
            "use a::A;",
            "fn f() { a::g() }",
            "pub use a::A; fn f(_: A) {}",
            "pub use a::*; fn f(_: A) {}",
        ):
            with self.subTest(usage):
                self.sources(
                    lib=f"mod a; pub struct Shared; {usage}",
                    a="use super::Shared; pub struct A;",
                )
                self.assertIn("circle in app: (its own code), a", self.expect(1))

    def test_a_parent_that_only_lists_and_reexports_its_child_passes(self) -> None:
        self.sources(
            lib="mod a; pub use a::{A, run}; pub struct Shared { run: u8 } fn f(a: u8) -> u8 { a }",
            a="use super::Shared; pub struct A; pub fn run() {}",
        )
        self.expect(0)

    def test_comments_strings_visibility_and_tests_do_not_count(self) -> None:
        harmless = r"""
            /// [crate::b::B]
            /* /* nested */ crate::b::B */
            const TEXT: &'static str = "\" crate::b::B";
            const RAW: &str = r#"" crate::b::B "#;
            const QUOTES: [char; 2] = ['"', '\''];
            pub(in crate::b) fn f<'a>(_: &'a str) {}
            #[cfg(test)]
            mod tests { use super::*; use crate::b::B; }
            #[cfg(all(test, unix))]
            #[allow(unused)]
            mod more_tests;
        """
        self.sources(lib="mod a; mod b;", a=harmless, b="use crate::a::f;")
        self.expect(0)
        self.sources(a=harmless + "#[cfg(not(test))] use crate::b::B;")
        self.assertIn("app/src/a.rs:13: a -> b", self.expect(1))

    def test_the_file_of_each_platform_is_read(self) -> None:
        self.sources(
            lib="""
                #[cfg_attr(target_os = "linux", path = "linux.rs")]
                #[cfg_attr(target_os = "macos", path = "macos.rs")]
                mod system;
                mod b;
            """,
            linux="use crate::b::B;",
            macos="",
            b="use crate::system::f;",
        )
        self.assertIn("app/src/linux.rs:1: system -> b", self.expect(1))

    def test_a_glob_import_fails(self) -> None:
        self.sources(lib="fn f() {\n    use std::{fmt, io::*};\n}")
        self.assertIn("app/src/lib.rs:2: glob import `std::io::*`", self.expect(1))

    def test_a_module_without_its_file_is_an_error(self) -> None:
        self.sources(lib="mod a;")
        self.assertIn("`mod a` has no file", self.expect(2))


if __name__ == "__main__":
    unittest.main()
