//! Replaces known secret values, also when one is split across chunks of output.

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

const MASK: &[u8] = b"[redacted]";
/// Masking a shorter value would riddle ordinary text, and give it away by where the masks fall.
const SHORTEST_SECRET: usize = 4;
const SHORTEST_LINE: usize = 12;

#[derive(Clone, Default)]
pub struct Redactor {
    secrets: Vec<Vec<u8>>,
    matcher: Option<AhoCorasick>,
    /// The end of the stream so far, held back while it may be the start of a secret.
    held: Vec<u8>,
}

impl Redactor {
    pub fn new(values: &[String]) -> Self {
        // Agents print JSON, in which quotes and line ends in a secret are escaped.
        let in_json = |value: &String| {
            serde_json::to_string(value)
                .ok()
                .map(|json| json[1..json.len() - 1].to_owned())
        };
        let spellings = values
            .iter()
            .flat_map(|value| [Some(value.clone()), in_json(value)])
            .flatten();
        // A key of several lines is often printed a line at a time, or joined with spaces.
        let lines = values
            .iter()
            .filter(|value| value.contains('\n'))
            .flat_map(|value| value.split_whitespace());
        let spellings = spellings.chain(
            lines
                .filter(|line| line.len() >= SHORTEST_LINE)
                .map(str::to_owned),
        );
        let mut secrets: Vec<_> = spellings
            .filter(|value| value.len() >= SHORTEST_SECRET)
            .map(String::into_bytes)
            .collect();
        secrets.sort();
        secrets.dedup();
        let mut builder = AhoCorasick::builder();
        builder
            .match_kind(MatchKind::LeftmostLongest)
            .kind(Some(AhoCorasickKind::NoncontiguousNFA));
        let matcher =
            (!secrets.is_empty()).then(|| builder.build(&secrets).expect("secrets fit in memory"));
        Self {
            secrets,
            matcher,
            held: Vec::new(),
        }
    }

    pub fn has_secrets(&self) -> bool {
        self.matcher.is_some()
    }

    pub fn finds_secret(&self, content: &[u8]) -> bool {
        self.matcher
            .as_ref()
            .is_some_and(|matcher| matcher.is_match(content))
    }

    pub fn text(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.mask(text.as_bytes(), text.len()).0).into_owned()
    }

    /// The part of the stream that is now safe to write.
    pub fn push(&mut self, chunk: &[u8]) -> Vec<u8> {
        self.held.extend_from_slice(chunk);
        let longest = self.secrets.iter().map(Vec::len).max().unwrap_or(0);
        let may_continue = |rest: &[u8]| {
            self.secrets
                .iter()
                .any(|secret| secret.len() > rest.len() && secret.starts_with(rest))
        };
        let doubtful = (self.held.len().saturating_sub(longest)..self.held.len())
            .find(|&at| may_continue(&self.held[at..]));
        let (safe, used) = self.mask(&self.held, doubtful.unwrap_or(self.held.len()));
        self.held.drain(..used);
        safe
    }

    pub fn finish(&mut self) -> Vec<u8> {
        let held = std::mem::take(&mut self.held);
        self.mask(&held, held.len()).0
    }

    /// Masks `bytes` up to `end`, or past it to the end of a secret that starts before it. Returns how far that was.
    fn mask(&self, bytes: &[u8], end: usize) -> (Vec<u8>, usize) {
        let (mut out, mut done) = (Vec::with_capacity(end), 0);
        for found in self
            .matcher
            .iter()
            .flat_map(|matcher| matcher.find_iter(bytes))
            .take_while(|found| found.start() < end)
        {
            out.extend_from_slice(&bytes[done..found.start()]);
            out.extend_from_slice(MASK);
            done = found.end();
        }
        out.extend_from_slice(&bytes[done..end.max(done)]);
        (out, end.max(done))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_of_splitting_the_stream_gives_the_same_text() {
        let secrets = ["abab".to_owned(), "ababcd".to_owned(), "x\"y\nz".to_owned()];
        let stream = b"1 aabab 2 ababcd 3 x\\\"y\\nz 4 aba";
        for size in 1..=stream.len() {
            let mut redactor = Redactor::new(&secrets);
            let mut out: Vec<u8> = stream
                .chunks(size)
                .flat_map(|chunk| redactor.push(chunk))
                .collect();
            out.extend(redactor.finish());
            assert_eq!(
                String::from_utf8(out).unwrap(),
                "1 a[redacted] 2 [redacted] 3 [redacted] 4 aba",
                "chunks of {size}"
            );
        }
    }

    #[test]
    fn ordinary_output_is_not_held_back() {
        assert_eq!(
            Redactor::new(&["hunter22".into()]).push(b"working...\n"),
            b"working...\n"
        );
    }
}
