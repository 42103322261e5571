//! Adding to a file in the way in which it was saved.

/// `text` with CRLF line ends if `file` has them.
pub fn with_line_ends_of(file: &str, text: &str) -> String {
    if file.contains("\r\n") {
        text.replace('\n', "\r\n")
    } else {
        text.to_owned()
    }
}

/// `file` with `more` after it, on a new line.
pub fn appended(file: &str, more: &str) -> String {
    let separator = if file.is_empty() || file.ends_with('\n') {
        ""
    } else {
        "\n"
    };
    file.to_owned() + &with_line_ends_of(file, &format!("{separator}{more}"))
}
