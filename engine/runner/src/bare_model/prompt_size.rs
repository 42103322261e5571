//! Noticing that a server dropped part of the prompt.
//!
//! Ollama and others cut a prompt that overflows the model's context, and answer as if nothing had happened. The only
//! trace is their count of the prompt's tokens. We do not have the model's tokenizer, so that count is held against
//! the fewest tokens that this text could come to.

use serde_json::Value;

/// No server's context is smaller than this, so a shorter prompt was not cut, whatever the count says.
const SMALLEST_CONTEXT: u64 = 512;
/// English prose comes to a little over four bytes a token, and most other text to fewer.
const USUAL_BYTES_A_TOKEN: u64 = 4;

/// What to tell the user, if the server's `usage` shows that the model did not get the whole prompt.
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
    (is_too_few || is_cut_to_size).then(|| {
        format!(
            "the server read only {counted} tokens of a prompt of {} bytes, so it dropped a part; raise its context \
             length (for Ollama, OLLAMA_CONTEXT_LENGTH), or give the card fewer inputs",
            prompt.len()
        )
    })
}

/// A cut prompt fills the context or half of it, give or take a few tokens, and contexts come in powers of two.
fn is_size_of_a_context(count: u64) -> bool {
    count > SMALLEST_CONTEXT && (count - 4..=count.saturating_add(1)).any(u64::is_power_of_two)
}

/// Tokenizers do not join words, and take digits three at a time at most. A tenth is allowed for exceptions.
fn fewest_tokens(text: &str) -> u64 {
    let tokens_of = |word: &str| {
        let digits = word.bytes().filter(u8::is_ascii_digit).count();
        // Chinese, Japanese and Thai have no spaces between their words.
        let unspaced = word
            .chars()
            .filter(|letter| matches!(letter, '\u{e00}'..='\u{e7f}' | '\u{3040}'..='\u{9fff}'))
            .count();
        (digits.div_ceil(3) + unspaced.div_ceil(3)).max(word.chars().count().div_ceil(16))
    };
    let words = text.split(|letter: char| !letter.is_alphanumeric() && letter != '\'');
    words.map(tokens_of).sum::<usize>() as u64 * 9 / 10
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
