//! Pointing the full paths in a command or a prompt at a scratch copy.

use std::path::{Path, PathBuf};

/// The real files and folders that a replay has copies of.
#[derive(Clone, Default)]
pub struct Redirects(Vec<Redirect>);

/// A real file or folder, with its copy.
#[derive(Clone)]
pub struct Redirect {
    pub real: PathBuf,
    pub copy: PathBuf,
}

impl Redirects {
    /// Adds one. Of two that match, the earlier wins.
    pub fn add(&mut self, real: PathBuf, copy: PathBuf) {
        self.0.push(Redirect { real, copy });
    }

    /// Each, in the order in which they were added.
    pub fn iter(&self) -> impl Iterator<Item = &Redirect> {
        self.0.iter()
    }

    /// The text with each real path replaced by its copy's. Applying it twice changes nothing more.
    pub fn apply(&self, text: &str) -> String {
        let mut redirected = String::new();
        let mut done = 0;
        for (start, _) in text.match_indices('/') {
            let is_within_a_path = text[..start].ends_with(|c| is_in_name(c) || c == '.');
            if start < done || is_within_a_path {
                continue;
            }
            if let Some((length, copy)) = self.at_start_of(&text[start..]) {
                redirected += &text[done..start];
                redirected += &copy.to_string_lossy();
                done = start + length;
            }
        }
        redirected + &text[done..]
    }

    /// The length of the real path that the text begins with, and that path's copy.
    fn at_start_of(&self, text: &str) -> Option<(usize, &Path)> {
        if self
            .iter()
            .any(|redirect| text.starts_with(&*redirect.copy.to_string_lossy()))
        {
            return None;
        }
        self.iter().find_map(|redirect| {
            let length = spelled_out(text, &redirect.real)
                .or_else(|| through_a_link(text, &redirect.real))?;
            Some((length, redirect.copy.as_path()))
        })
    }
}

fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || "-_".contains(c)
}

fn spelled_out(text: &str, real: &Path) -> Option<usize> {
    let rest = text.strip_prefix(real.to_str()?)?;
    if rest.starts_with(is_in_name) {
        None
    } else {
        Some(text.len() - rest.len())
    }
}

fn through_a_link(text: &str, real: &Path) -> Option<usize> {
    let path = text.split(|c| !is_in_name(c) && !"./".contains(c)).next()?;
    let folder = Path::new(path)
        .ancestors()
        .find(|folder| folder.canonicalize().is_ok_and(|found| found == real))?;
    Some(folder.as_os_str().len())
}
