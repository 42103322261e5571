//! Picks the names of programs out of a shell command.
//!
//! This is no parser. It splits at separators outside quotes, takes the first word of each part,
//! and gives up on anything harder. A program that is overlooked costs only a missed warning, while
//! a word that is mistaken for one would be a false error.

/// With one of these anywhere, a word may be a comment, data or a function, or be on another PATH.
const TOO_HARD: [&str; 6] = ["#", "<<", "()", "case ", "PATH=", "$(("];
/// A program follows these.
const LEADING_WORDS: [&str; 11] = [
    "!", "{", "if", "then", "elif", "else", "while", "until", "do", "exec", "time",
];
/// The shell's own words, and `relevo`, which is put on every attempt's PATH.
const NOT_PROGRAMS: &str = ". : [ } alias break cd command continue done echo esac eval exit \
    export false fi for kill local printf pwd read relevo return set shift test trap true type \
    ulimit umask unset wait";
const QUOTES: [char; 3] = ['\'', '"', '`'];

/// The programs that a shell command plainly names. It leaves out whatever it is not sure of.
pub fn programs_in(command: &str) -> Vec<String> {
    // A script that is sourced first may define functions, or change the PATH.
    if command.starts_with(". ") || TOO_HARD.iter().any(|hard| command.contains(hard)) {
        return Vec::new();
    }
    simple_commands(command)
        .into_iter()
        .filter_map(program_of)
        .map(str::to_owned)
        .collect()
}

/// Splits at each separator that is neither quoted nor escaped.
fn simple_commands(command: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    let mut start = 0;
    let mut open_quote = None;
    let mut previous = ' ';
    for (index, c) in command.char_indices() {
        match open_quote {
            _ if previous == '\\' => {}
            Some(quote) if c == quote => open_quote = None,
            None if QUOTES.contains(&c) => open_quote = Some(c),
            None if is_separator(c, previous) => {
                parts.push(&command[start..index]);
                start = index + c.len_utf8();
            }
            _ => {}
        }
        previous = c;
    }
    parts.push(&command[start..]);
    parts
}

/// The `&` of `2>&1` is none.
fn is_separator(c: char, previous: char) -> bool {
    matches!(c, ';' | '|' | '\n' | '(') || (c == '&' && previous != '>')
}

fn program_of(simple_command: &str) -> Option<&str> {
    let is_assignment = |word: &str| word.contains('=') && !word.contains(QUOTES);
    let word = simple_command
        .split_whitespace()
        .find(|word| !LEADING_WORDS.contains(word) && !is_assignment(word))?
        .trim_end_matches(')');
    let is_plain = word
        .chars()
        .all(|c| c.is_alphanumeric() || "-_./+".contains(c));
    let is_builtin = NOT_PROGRAMS.split(' ').any(|builtin| builtin == word);
    (!word.is_empty() && is_plain && !is_builtin).then_some(word)
}

#[cfg(test)]
mod tests {
    use super::programs_in;

    #[test]
    fn programs_are_told_from_arguments_quotes_and_builtins() {
        let command = "cd x && LANG=C pandoc a 2>&1 | grep 'b; c' > \"$OUT\"; \
            if test -e f; then ./go.sh; fi";
        assert_eq!(programs_in(command), ["pandoc", "grep", "./go.sh"]);
        assert_eq!(programs_in("n=$(wc -l < f); $TOOL run"), ["wc"]);
        assert!(programs_in("f() { x; }; f").is_empty());
    }
}
