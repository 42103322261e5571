//! Noticing that a server dropped part of the prompt.
//!
//! Ollama and others cut a prompt that overflows the model's context, and answer as if nothing had
//! happened. The only trace is their count of the prompt's tokens. We do not have the model's
//! tokenizer, so that count is compared with the fewest tokens that this text could come to.

use serde_json::Value;

/// No server's context is smaller, so a shorter prompt was not cut, whatever the count says.
const SMALLEST_CONTEXT: u64 = 512;
/// English prose comes to a little over four bytes a token, and most other text to fewer.
const USUAL_BYTES_A_TOKEN: u64 = 4;

/// What to tell the user, if the server's `usage` shows that the model got only part of the prompt.
pub fn cut_by_server(prompt: &str, usage: &Value) -> Option<String> {
    // A server that does not count says 0.
    let counted = usage["prompt_tokens"].as_u64().filter(|&count| count > 0)?;
    // Some leave out what they had cached, although the protocol counts it in.
    let cached = usage["prompt_tokens_details"]["cached_tokens"]
        .as_u64()
        .unwrap_or(0);
    let fewest = fewest_tokens(prompt);
    let is_too_few = fewest > SMALLEST_CONTEXT && counted.saturating_add(cached) < fewest;
    let is_cut_to_size =
        is_size_of_a_context(counted) && prompt.len() as u64 / USUAL_BYTES_A_TOKEN > counted;
    if !is_too_few && !is_cut_to_size {
        return None;
    }
    let bytes = prompt.len();
    Some(format!(
        "the server read only {counted} tokens of a prompt of {bytes} bytes, so it dropped a part; \
         raise its context length (for Ollama, OLLAMA_CONTEXT_LENGTH), or give the card fewer inputs"
    ))
}

/// A cut prompt fills the context or half of it, give or take a few tokens. Contexts come in powers
/// of two.
fn is_size_of_a_context(count: u64) -> bool {
    count > SMALLEST_CONTEXT && (count - 4..=count.saturating_add(1)).any(u64::is_power_of_two)
}

/// Tokenizers do not join words. A tenth is allowed for exceptions.
fn fewest_tokens(text: &str) -> u64 {
    let words = text.split(|letter: char| !letter.is_alphanumeric() && letter != '\'');
    let tokens: usize = words.map(fewest_tokens_of_word).sum();
    tokens as u64 * 9 / 10
}

/// A token holds at most three digits, three letters of a script without spaces, or sixteen others.
fn fewest_tokens_of_word(word: &str) -> usize {
    let digits = word.bytes().filter(u8::is_ascii_digit).count();
    let unspaced = word.chars().filter(|&letter| is_unspaced(letter)).count();
    let by_length = word.chars().count().div_ceil(16);
    by_length.max(digits.div_ceil(3) + unspaced.div_ceil(3))
}

/// Thai, Japanese and Chinese have no spaces between their words.
fn is_unspaced(letter: char) -> bool {
    matches!(letter, '\u{e00}'..='\u{e7f}' | '\u{3040}'..='\u{9fff}')
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::cut_by_server;

    #[test]
    fn a_count_that_the_prompt_cannot_come_to_means_that_it_was_cut() {
        let is_cut = |prompt: &str, count: u64| {
            cut_by_server(prompt, &json!({ "prompt_tokens": count })).is_some()
        };
        let prose = "The meeting was put off until next week. ".repeat(500);
        assert!(!is_cut(&prose, 4500));
        assert!(is_cut(&prose, 2250));
        assert!(is_cut(&prose, 4096));
        assert!(!is_cut(&prose, 0));
        assert!(is_cut(&"会议推迟到下周举行。".repeat(1000), 2500));
        assert!(!is_cut(&format!("{}\n", "-".repeat(80)).repeat(1000), 2000));
        assert!(!is_cut("Reply with the one word: ok", 1));
        let cached =
            json!({ "prompt_tokens": 100, "prompt_tokens_details": { "cached_tokens": 4400 } });
        assert_eq!(cut_by_server(&prose, &cached), None);
    }
}
