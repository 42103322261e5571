//! Masking the values of secrets in text and in streams.
//!
//! A secret may be split across two chunks of a stream. So the end of a chunk is held back for as
//! long as it could be the start of one, and everything before that is passed on at once.

use std::io::{self, Read};
use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

const MASK: &[u8] = b"[redacted]";
const CHUNK_BYTES: u64 = 1 << 20;
/// Masking a shorter value would riddle ordinary text, and give it away by where the masks fall.
const SHORTEST_SECRET: usize = 4;
/// The shortest word of a secret of several lines that is masked by itself.
const SHORTEST_PART: usize = 12;

/// Masks a fixed set of secrets. It can follow one stream at a time.
#[derive(Clone, Default)]
pub struct Redactor {
    /// Every spelling of every secret.
    secrets: Vec<Vec<u8>>,
    /// It is built at its first use, since many steps print nothing.
    matcher: OnceLock<AhoCorasick>,
    /// The end of the stream so far, held back while it may be the start of a secret.
    held: Vec<u8>,
}

/// The beginning of some bytes, with its secrets masked.
struct Masked {
    bytes: Vec<u8>,
    /// How many of the original bytes it stands for.
    consumed: usize,
}

impl Redactor {
    /// A redactor for these values, in any of the ways in which a process is likely to print them.
    pub fn new(values: &[String]) -> Self {
        let spellings = values.iter().flat_map(|value| spellings_of(value));
        let mut secrets: Vec<_> = spellings.map(String::into_bytes).collect();
        secrets.retain(|secret| secret.len() >= SHORTEST_SECRET);

        secrets.sort();
        secrets.dedup();
        Self {
            secrets,
            ..Self::default()
        }
    }

    /// Whether there is anything to mask.
    pub fn has_secrets(&self) -> bool {
        !self.secrets.is_empty()
    }

    /// Whether `content` holds a secret.
    pub fn finds_secret(&self, content: &[u8]) -> bool {
        self.matcher_for(content)
            .is_some_and(|matcher| matcher.is_match(content))
    }

    /// The same for content that need not fit in memory.
    pub fn finds_secret_in(&self, mut source: impl Read) -> io::Result<bool> {
        let Some(longest) = self.secrets.iter().map(Vec::len).max() else {
            return Ok(false);
        };
        let mut window = Vec::new();
        while source.by_ref().take(CHUNK_BYTES).read_to_end(&mut window)? > 0 {
            if self.finds_secret(&window) {
                return Ok(true);
            }
            window.drain(..window.len().saturating_sub(longest));
        }
        Ok(false)
    }

    /// A whole text, with its secrets masked.
    pub fn text(&self, text: &str) -> String {
        let masked = self.mask(text.as_bytes(), text.len());
        String::from_utf8_lossy(&masked.bytes).into_owned()
    }

    /// Takes the next chunk of the stream, and returns the part that is now safe to write.
    pub fn push(&mut self, chunk: &[u8]) -> Vec<u8> {
        self.held.extend_from_slice(chunk);
        let end = self.start_of_unfinished_secret().unwrap_or(self.held.len());
        let masked = self.mask(&self.held, end);
        self.held.drain(..masked.consumed);
        masked.bytes
    }

    /// Ends the stream, and returns what was held back.
    pub fn finish(&mut self) -> Vec<u8> {
        let held = std::mem::take(&mut self.held);
        self.mask(&held, held.len()).bytes
    }

    /// `None` if the content cannot hold a secret.
    fn matcher_for(&self, content: &[u8]) -> Option<&AhoCorasick> {
        if self
            .secrets
            .iter()
            .all(|secret| secret.len() > content.len())
        {
            return None;
        }
        Some(self.matcher.get_or_init(|| {
            AhoCorasick::builder()
                .match_kind(MatchKind::LeftmostLongest)
                // This kind is the quickest to build, and every step builds several.
                .kind(Some(AhoCorasickKind::NoncontiguousNFA))
                .build(&self.secrets)
                .expect("secrets fit in memory")
        }))
    }

    /// The first position from which the held bytes could go on to become a secret.
    fn start_of_unfinished_secret(&self) -> Option<usize> {
        let longest = self.secrets.iter().map(Vec::len).max()?;
        let earliest = self.held.len().saturating_sub(longest);
        (earliest..self.held.len()).find(|&start| {
            let rest = &self.held[start..];
            let mut secrets = self.secrets.iter();
            secrets.any(|secret| secret.len() > rest.len() && secret.starts_with(rest))
        })
    }

    /// Masks `bytes` up to `end`, or past it to the end of a secret that starts before it.
    fn mask(&self, bytes: &[u8], end: usize) -> Masked {
        let mut masked = Vec::with_capacity(end);
        let mut consumed = 0;
        if let Some(matcher) = self.matcher_for(bytes) {
            for secret in matcher.find_iter(bytes) {
                if secret.start() >= end {
                    break;
                }
                masked.extend_from_slice(&bytes[consumed..secret.start()]);
                masked.extend_from_slice(MASK);
                consumed = secret.end();
            }
        }
        if consumed < end {
            masked.extend_from_slice(&bytes[consumed..end]);
            consumed = end;
        }
        Masked {
            bytes: masked,
            consumed,
        }
    }
}

fn spellings_of(value: &str) -> Vec<String> {
    // Agents print JSON, in which a secret's quotes and line ends are escaped.
    let quoted = serde_json::Value::from(value).to_string();
    let escaped = &quoted[1..quoted.len() - 1];
    let mut spellings = vec![value.to_owned(), escaped.to_owned()];
    // A key of several lines is often printed a line at a time, or joined with spaces.
    if value.contains('\n') {
        for part in value.split_whitespace() {
            if part.len() >= SHORTEST_PART {
                spellings.push(part.to_owned());
            }
        }
    }
    spellings
}

#[cfg(test)]
mod tests {
    use super::Redactor;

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
