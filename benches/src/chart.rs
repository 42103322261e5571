//! Draws the ratios as an SVG. The scale is logarithmic, so that a loss looks as large as the same
//! gain.

use crate::figures::Sample;

const TOP: usize = 40;
const ROW_HEIGHT: usize = 26;
const GRID_RATIOS: [f64; 6] = [0.5, 1.0, 2.0, 4.0, 8.0, 16.0];
const TITLE: &str = "Relevo's lifecycles a second, as a multiple of each peer's: median and range";

/// One row of the chart.
pub struct Bar {
    pub label: String,
    /// Relevo's rate over the peer's, in each round.
    pub ratio: Sample,
}

/// The whole document.
pub fn svg(bars: &[Bar]) -> String {
    let bottom = TOP + bars.len() * ROW_HEIGHT;
    let height = bottom + 28;
    let mut lines = vec![
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 800 {height}\" \
             font-family=\"sans-serif\" font-size=\"13\">\
             <rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>"
        ),
        format!(r#"<text x="12" y="22" font-weight="bold">{TITLE}</text>"#),
    ];
    for ratio in GRID_RATIOS {
        lines.push(grid_line(ratio, bottom));
    }
    for (number, bar) in bars.iter().enumerate() {
        lines.push(row(bar, TOP + number * ROW_HEIGHT));
    }
    lines.push("</svg>\n".to_owned());
    lines.join("\n")
}

fn x_of(ratio: f64) -> f64 {
    (430.0 + 68.0 * ratio.log2()).round()
}

fn grid_line(ratio: f64, bottom: usize) -> String {
    let x = x_of(ratio);
    let colour = if ratio == 1.0 { "#555" } else { "#ddd" };
    let baseline = bottom + 16;
    [
        format!(r#"<path d="M{x} 34V{bottom}" stroke="{colour}"/>"#),
        format!(r#"<text x="{x}" y="{baseline}" text-anchor="middle">{ratio}x</text>"#),
    ]
    .concat()
}

/// The label, a bar from 1x to the median, a line over the range, and the median as a number.
fn row(Bar { label, ratio }: &Bar, top: usize) -> String {
    let median = ratio.median();
    let even = x_of(1.0);
    let end = x_of(median);
    let low = x_of(ratio.min());
    let high = x_of(ratio.max());
    let beside = high.max(even) + 6.0;
    let colour = if end < even { "#c2552d" } else { "#2f6fb3" };
    let middle = top + 9;
    let baseline = top + 13;
    [
        format!(r#"<text x="12" y="{baseline}">{label}</text>"#),
        format!(r#"<path d="M{even} {middle}H{end}" stroke="{colour}" stroke-width="16"/>"#),
        format!(r##"<path d="M{low} {middle}H{high}" stroke="#111"/>"##),
        format!(r#"<text x="{beside}" y="{baseline}" font-weight="bold">{median:.1}x</text>"#),
    ]
    .concat()
}
