//! Ranked text search (BM25) for English and Spanish, blind to accents and letter case.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::LazyLock;

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

const SATURATION: f64 = 1.2;
const LENGTH_WEIGHT: f64 = 0.5;
/// A word in a title says more than one in the text.
const TITLE_WEIGHT: f64 = 3.0;
const STOP_WORDS: &str = "a about after all also an and any are as at be been before but by can could did do does each for \
    from had has have how i if in into is it its more must my no not of on or our should so some than that the their them \
    then there these they this to up us use used using was we were what when where which while who why will with would you your \
    al algo cada como con cual cuando de del desde donde e el ella en entre es esa ese eso esta este esto fue ha hay la las le lo \
    los mas me mi muy ni nos o para pero por que se ser si sin sobre son su sus un una uno unos usa usar y ya";

/// Lower case, without accents.
pub fn words(text: &str) -> Vec<String> {
    let folded: String = text
        .to_lowercase()
        .nfkd()
        .filter(|&c| !is_combining_mark(c))
        .collect();
    folded
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_owned)
        .collect()
}

/// A few words that are safe in a file's name.
pub fn slug(text: &str) -> String {
    let slug = words(text)
        .into_iter()
        .take(8)
        .collect::<Vec<_>>()
        .join("-");
    Some(slug[..slug.floor_char_boundary(60)].trim_end_matches('-'))
        .filter(|slug| !slug.is_empty())
        .unwrap_or("note")
        .to_owned()
}

/// Parts `refreshToken`, and gives each Chinese or Japanese character a word of its own.
fn spaced(text: &str) -> String {
    let (mut out, mut before) = (String::new(), ' ');
    for c in text.chars() {
        let stands_alone = |c: char| ('\u{3040}'..='\u{9fff}').contains(&c);
        out.extend(
            (stands_alone(c)
                || stands_alone(before)
                || (before.is_lowercase() && c.is_uppercase()))
            .then_some(' ')
            .into_iter()
            .chain([c]),
        );
        before = c;
    }
    // With the whole words too, so that `github` finds `GitHub`.
    let joined = text.split(|c: char| !c.is_alphanumeric()).filter(|word| {
        word.is_ascii()
            && word
                .as_bytes()
                .windows(2)
                .any(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase())
    });
    joined.fold(out, |out, word| out + " " + word)
}

/// The stem of each word that means something, in each language.
fn stems(text: &str) -> Vec<[String; 2]> {
    static STOP: LazyLock<HashSet<&str>> =
        LazyLock::new(|| STOP_WORDS.split_whitespace().collect());
    let [english, spanish] = [Algorithm::English, Algorithm::Spanish].map(Stemmer::create);
    let stem = |word: String| {
        // The Spanish rules know `-ción` only with its accent, and `-ciones` has none.
        let plural = if word.ends_with("ion") {
            format!("{word}es")
        } else {
            word.clone()
        };
        [
            english.stem(&word).into_owned(),
            spanish.stem(&plural).into_owned(),
        ]
    };
    words(&spaced(text))
        .into_iter()
        .filter(|word| !STOP.contains(word.as_str()))
        .map(stem)
        .collect()
}

/// Each document is a title and a text. Returns the index and the score of those that share a word, best first.
pub fn rank<'a>(
    query: &str,
    documents: impl Iterator<Item = (&'a str, &'a str)>,
) -> Vec<(usize, f64)> {
    let terms: BTreeSet<_> = stems(query).into_iter().collect();
    let by_stem = [0, 1].map(|language| {
        terms
            .iter()
            .map(|stems| stems[language].as_str())
            .zip(0usize..)
            .collect::<HashMap<_, _>>()
    });
    let count = |(title, text): (&str, &str)| {
        let (mut hits, mut length) = (BTreeMap::<usize, f64>::new(), 0.0);
        for (stems, weight) in [(title, TITLE_WEIGHT), (text, 1.0)]
            .into_iter()
            .flat_map(|(part, weight)| stems(part).into_iter().map(move |stems| (stems, weight)))
        {
            length += weight;
            let term = (0..2).find_map(|language| by_stem[language].get(stems[language].as_str()));
            term.into_iter()
                .for_each(|&term| *hits.entry(term).or_default() += weight);
        }
        (hits, length)
    };
    let counted: Vec<_> = documents.map(count).collect();
    let (total, mut holders) = (counted.len() as f64, vec![0.0; terms.len()]);
    counted
        .iter()
        .flat_map(|(hits, _)| hits.keys())
        .for_each(|&term| holders[term] += 1.0);
    let usual_length = counted.iter().map(|(_, length)| length).sum::<f64>() / total;
    let score = |(hits, length): &(BTreeMap<usize, f64>, f64)| {
        let damping = SATURATION * (1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * length / usual_length);
        hits.iter()
            .map(|(&term, hits)| {
                ((total - holders[term] + 0.5) / (holders[term] + 0.5)).ln_1p() * hits
                    / (hits + damping)
            })
            .sum::<f64>()
    };
    let mut ranked: Vec<_> = counted
        .iter()
        .map(score)
        .enumerate()
        .filter(|(_, score)| *score > 0.0)
        .collect();
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
    ranked
}

#[cfg(test)]
mod tests {
    #[test]
    fn accents_plurals_and_verb_forms_match_and_stop_words_do_not() {
        let documents = [
            "La migracio\u{301}n de la base",
            "Deploying the servers",
            "Facturación por años",
            "What it is for",
        ];
        for (query, expected) in [
            ("MIGRACIONES", 0),
            ("how to deploy a server", 1),
            ("facturar", 2),
            ("la facturacion", 2),
        ] {
            let found = super::rank(query, documents.iter().map(|text| ("", *text)));
            assert_eq!(
                found.iter().map(|(at, _)| *at).collect::<Vec<_>>(),
                [expected],
                "{query}"
            );
        }
    }
}
