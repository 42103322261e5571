//! The example workspaces, which are built into the binary.

use std::path::Path;

use include_dir::{Dir, include_dir};
use relevo_core::{Error, Result};
use relevo_definitions::names::unknown;

static EXAMPLES: Dir = include_dir!("$CARGO_MANIFEST_DIR/examples");

/// Writes an example's files into a folder. If that would overwrite different content, it writes none.
pub fn write(name: &str, target: &Path) -> Result<()> {
    let names: Vec<_> = EXAMPLES
        .dirs()
        .filter_map(|example| example.path().to_str())
        .collect();
    let example = EXAMPLES
        .get_dir(name)
        .filter(|_| names.contains(&name))
        .ok_or_else(|| unknown("example", name, &names))?;
    let place = |file: &'static include_dir::File| {
        (
            target.join(file.path().strip_prefix(name).unwrap_or(file.path())),
            file.contents(),
        )
    };
    let files: Vec<_> = files_in(example).into_iter().map(place).collect();
    let differs = |path: &Path, content: &[u8]| {
        path.symlink_metadata().is_ok() && std::fs::read(path).ok().as_deref() != Some(content)
    };
    if let Some((path, _)) = files.iter().find(|(path, content)| differs(path, content)) {
        return Err(
            Error::invalid(format!("the example would overwrite {}", path.display()))
                .with_hint("use an empty folder"),
        );
    }
    files.iter().try_for_each(|(path, content)| {
        let written = std::fs::create_dir_all(path.parent().unwrap_or(target))
            .and_then(|()| std::fs::write(path, content));
        written.map_err(|error| Error::invalid(format!("cannot write {}: {error}", path.display())))
    })
}

pub fn files_in<'a>(folder: &'a Dir) -> Vec<&'a include_dir::File<'a>> {
    folder
        .files()
        .chain(folder.dirs().flat_map(files_in))
        .collect()
}
