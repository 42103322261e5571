//! Pointing the full paths in a command or a prompt at a scratch copy.

use std::path::{Path, PathBuf};

#[derive(Clone, Default)]
pub struct Redirects {
    /// Each real file or folder, with its copy.
    pub pairs: Vec<(PathBuf, PathBuf)>,
}

fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || "-_".contains(c)
}

impl Redirects {
    /// Applying it twice changes nothing more.
    pub fn apply(&self, text: &str) -> String {
        let (mut out, mut done) = (String::new(), 0);
        for (at, _) in text
            .match_indices('/')
            .filter(|(at, _)| !text[..*at].ends_with(|c| is_in_name(c) || c == '.'))
        {
            if let Some((length, copy)) = self.at_start_of(&text[at..]).filter(|_| at >= done) {
                out += &format!("{}{}", &text[done..at], copy.display());
                done = at + length;
            }
        }
        out + &text[done..]
    }

    fn at_start_of(&self, text: &str) -> Option<(usize, &Path)> {
        let word = text.split(|c| !is_in_name(c) && !"./".contains(c)).next()?;
        if self
            .pairs
            .iter()
            .any(|(_, copy)| text.starts_with(&*copy.to_string_lossy()))
        {
            return None;
        }
        self.pairs.iter().find_map(|(real, copy)| {
            let spelled_out = text
                .strip_prefix(real.to_str()?)
                .filter(|rest| !rest.starts_with(is_in_name))
                .map(|rest| text.len() - rest.len());
            let through_link = || {
                Path::new(word)
                    .ancestors()
                    .find(|folder| folder.canonicalize().is_ok_and(|found| found == *real))
            };
            Some((
                spelled_out.or_else(|| Some(through_link()?.as_os_str().len()))?,
                copy.as_path(),
            ))
        })
    }
}
