//! Tables without borders.
//!
//! A table wraps to the width that `COLUMNS` gives, or else to the terminal's. In a pipe each row
//! is one line, so that `grep` and `awk` can work on it.

use comfy_table::{ColumnConstraint, ContentArrangement, presets};
use relevo_host::wording::one_line;

use super::streams::print;

/// In characters. The rest of a cell is cut off.
const LONGEST_CELL: usize = 300;
/// On a narrower screen every column may wrap, or the last ones would have no room at all.
const WIDTH_FOR_UNBROKEN_COLUMNS: u16 = 70;

/// Rows that are collected and then printed. With no rows, nothing is printed.
pub struct Table {
    table: comfy_table::Table,
    header: &'static [&'static str],
    unbroken: usize,
}

impl Table {
    /// A table whose first `unbroken` columns are not wrapped.
    pub fn new(header: &'static [&'static str], unbroken: usize) -> Self {
        let mut table = comfy_table::Table::new();
        table.load_style(presets::NOTHING);
        if let Some(width) = screen_width() {
            table.set_content_arrangement(ContentArrangement::Dynamic);
            table.set_width(width);
        }
        Self {
            table,
            header,
            unbroken,
        }
    }

    /// Adds a row.
    pub fn row(&mut self, cells: impl IntoIterator<Item = String>) {
        self.table.add_row(cells.into_iter().map(shortened));
    }

    /// Prints the header and the rows.
    pub fn print(mut self) {
        self.table.set_header(self.header);
        self.print_rows();
    }

    /// Prints one page of a long list, of which `rows_before` have been printed. Only the first
    /// page has the header.
    pub fn print_page(self, rows_before: usize) {
        if rows_before == 0 {
            self.print();
        } else {
            self.print_rows();
        }
    }

    fn print_rows(mut self) {
        if self.table.is_empty() {
            return;
        }
        let width = self.table.width();
        let has_room = width.is_none_or(|width| width >= WIDTH_FOR_UNBROKEN_COLUMNS);
        for (index, column) in self.table.column_iter_mut().enumerate() {
            column.set_padding((0, 2));
            if index < self.unbroken && has_room {
                column.set_constraint(ColumnConstraint::ContentWidth);
            }
        }
        print(self.table.trim_fmt());
    }
}

fn screen_width() -> Option<u16> {
    if let Ok(columns) = std::env::var("COLUMNS")
        && let Ok(width) = columns.parse()
    {
        return Some(width);
    }
    let (width, _height) = terminal_size::terminal_size_of(std::io::stdout())?;
    Some(width.0)
}

fn shortened(cell: String) -> String {
    match cell.char_indices().nth(LONGEST_CELL) {
        Some((end, _)) => one_line(&cell[..end]) + "…",
        None => one_line(&cell),
    }
}
