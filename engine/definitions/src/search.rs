//! Ranked text search for English and Spanish, blind to accents and letter case.
//!
//! The bm25 crate does the scoring. Its own tokenizer is not used, because it stems a text in one
//! language, and a workspace mixes two. Here each word is stemmed in both, and it matches a word of
//! the query if either stem is the same.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::LazyLock;

use bm25::{EmbedderBuilder, Scorer, Tokenizer};
use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// BM25's `k1`: how soon more repeats of a word stop adding to the score.
const SATURATION: f32 = 1.2;
/// BM25's `b`: how much a document's length counts against it.
const LENGTH_WEIGHT: f32 = 0.5;
/// A word in a title counts as this many in the text.
const TITLE_WEIGHT: usize = 3;
const MOST_SLUG_WORDS: usize = 8;
const MOST_SLUG_BYTES: usize = 60;
const STOP_WORDS: &str = "\
    a about after all also an and any are as at be been before but by can could did do does each \
    for from had has have how i if in into is it its more must my no not of on or our should so \
    some than that the their them then there these they this to up us use used using was we were \
    what when where which while who why will with would you your \
    al algo cada como con cual cuando de del desde donde e el ella en entre es esa ese eso esta \
    este esto fue ha hay la las le lo los mas me mi muy ni nos o para pero por que se ser si sin \
    sobre son su sus un una uno unos usa usar y ya";

/// A document that shares a word with the query.
pub struct Match {
    /// Its position among the documents.
    pub index: usize,
    /// It means something only beside the other scores of the same search.
    pub score: f32,
}

/// Each document is a title and a text. The best match comes first, and ties keep their order.
pub fn rank<'a>(query: &str, documents: impl Iterator<Item = (&'a str, &'a str)>) -> Vec<Match> {
    let terms = Terms::of(query);
    let corpus: Vec<_> = documents
        .map(|(title, text)| terms.tokens_of(title).repeat(TITLE_WEIGHT) + &terms.tokens_of(text))
        .collect();
    let corpus: Vec<_> = corpus.iter().map(String::as_str).collect();
    let embedder = EmbedderBuilder::<u64, _>::with_tokenizer_and_fit_to_corpus(AtSpaces, &corpus)
        .k1(SATURATION)
        .b(LENGTH_WEIGHT)
        .build();
    let mut scorer = Scorer::<usize, u64>::new();
    for (index, document) in corpus.iter().enumerate() {
        scorer.upsert(&index, embedder.embed(document));
    }
    let scored = scorer.matches(&embedder.embed(&terms.all_tokens));
    let mut matches: Vec<_> = scored
        .into_iter()
        .map(|document| Match {
            index: document.id,
            score: document.score,
        })
        .collect();
    // The scorer leaves ties in the order of a hash set, which differs from run to run.
    matches.sort_by(|a, b| b.score.total_cmp(&a.score).then(a.index.cmp(&b.index)));
    matches
}

/// The words of a text, in lower case and without accents.
pub fn words(text: &str) -> Vec<String> {
    let lowered = text.to_lowercase();
    let folded: String = lowered.nfkd().filter(|&c| !is_combining_mark(c)).collect();
    folded
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_owned)
        .collect()
}

/// The first few words of a text, in a form that is safe in a file's name.
pub fn slug(text: &str) -> String {
    let mut words = words(text);
    words.truncate(MOST_SLUG_WORDS);
    let joined = words.join("-");
    let slug = joined[..joined.floor_char_boundary(MOST_SLUG_BYTES)].trim_end_matches('-');
    if slug.is_empty() {
        return "note".to_owned();
    }
    slug.to_owned()
}

/// The words of a query. Each has a token, which stands for every word that matches it.
#[derive(Default)]
struct Terms {
    by_english_stem: HashMap<String, String>,
    by_spanish_stem: HashMap<String, String>,
    /// Each token once, with spaces between.
    all_tokens: String,
}

impl Terms {
    /// Stands for any word that is not in the query. Those count only toward a document's length.
    const OTHER: &str = "-";

    fn of(query: &str) -> Self {
        let distinct: BTreeSet<_> = stems(query).into_iter().collect();
        let mut terms = Self::default();
        for (number, stems) in distinct.into_iter().enumerate() {
            let token = number.to_string();
            terms.all_tokens += &format!("{token} ");
            terms.by_english_stem.insert(stems.english, token.clone());
            terms.by_spanish_stem.insert(stems.spanish, token);
        }
        terms
    }

    /// A token for each word of the text, with a space after each.
    fn tokens_of(&self, text: &str) -> String {
        let mut tokens = String::new();
        for stems in stems(text) {
            let in_english = self.by_english_stem.get(&stems.english);
            let token = in_english.or_else(|| self.by_spanish_stem.get(&stems.spanish));
            tokens += token.map_or(Self::OTHER, String::as_str);
            tokens.push(' ');
        }
        tokens
    }
}

/// Splits what [`Terms`] has made. The crate reads each document twice, and stemming is slow, so
/// that is done beforehand.
struct AtSpaces;

impl Tokenizer for AtSpaces {
    fn tokenize(&self, tokens: &str) -> Vec<String> {
        tokens.split_whitespace().map(str::to_owned).collect()
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Stems {
    english: String,
    spanish: String,
}

/// The stems of each word that is not a stop word.
fn stems(text: &str) -> Vec<Stems> {
    static STOP: LazyLock<HashSet<&str>> =
        LazyLock::new(|| STOP_WORDS.split_whitespace().collect());
    let english = Stemmer::create(Algorithm::English);
    let spanish = Stemmer::create(Algorithm::Spanish);
    let mut stems = Vec::new();
    for mut word in words(&with_compounds_parted(text)) {
        if STOP.contains(word.as_str()) {
            continue;
        }
        let english = english.stem(&word).into_owned();
        // The Spanish rules know `-ción` only with its accent, which is gone. The plural has none.
        if word.ends_with("ion") {
            word += "es";
        }
        let spanish = spanish.stem(&word).into_owned();
        stems.push(Stems { english, spanish });
    }
    stems
}

/// Parts `refreshToken`, and gives each Chinese or Japanese character a word of its own.
fn with_compounds_parted(text: &str) -> String {
    let stands_alone = |c: char| ('\u{3040}'..='\u{9fff}').contains(&c);
    let mut parted = String::new();
    let mut previous = ' ';
    for character in text.chars() {
        let is_hump = previous.is_lowercase() && character.is_uppercase();
        if is_hump || stands_alone(character) || stands_alone(previous) {
            parted.push(' ');
        }
        parted.push(character);
        previous = character;
    }
    // The whole words are added too, so that `github` finds `GitHub`.
    for word in text.split(|c: char| !c.is_alphanumeric()) {
        if is_camel_case(word) {
            parted.push(' ');
            parted += word;
        }
    }
    parted
}

fn is_camel_case(word: &str) -> bool {
    let mut pairs = word.as_bytes().windows(2);
    word.is_ascii()
        && pairs.any(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase())
}

#[cfg(test)]
mod tests {
    use super::rank;

    fn order(query: &str, documents: &[(&str, &str)]) -> Vec<usize> {
        let matches = rank(query, documents.iter().copied());
        matches.iter().map(|found| found.index).collect()
    }

    #[test]
    fn accents_plurals_and_verb_forms_match_and_stop_words_do_not() {
        let documents = [
            ("", "La migracio\u{301}n de la base"),
            ("", "Deploying the servers"),
            ("", "Facturación por años"),
            ("", "What it is for"),
            ("", "GitHub wants a refreshToken"),
        ];
        for (query, expected) in [
            ("MIGRACIONES", 0),
            ("how to deploy a server", 1),
            ("facturar", 2),
            ("la facturacion", 2),
            ("github", 4),
            ("tokens", 4),
        ] {
            assert_eq!(order(query, &documents), [expected], "{query}");
        }
        assert!(order("what is it", &documents).is_empty());
        assert!(order("deploy", &[]).is_empty());
    }

    #[test]
    fn a_title_a_rare_word_and_a_short_text_count_for_more() {
        let in_title = [("orders", "storage"), ("storage", "orders")];
        assert_eq!(order("storage", &in_title), [1, 0]);
        let rare = [("", "orders"), ("", "orders"), ("", "logo")];
        assert_eq!(order("orders logo", &rare), [2, 0, 1]);
        let short = [("", "logo colours fonts sizes"), ("", "logo")];
        assert_eq!(order("logo", &short), [1, 0]);
    }

    #[test]
    fn ties_keep_their_order() {
        let same = [("note", "orders"); 40];
        assert_eq!(order("orders", &same), Vec::from_iter(0..40));
    }
}
