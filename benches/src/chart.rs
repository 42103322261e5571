//! The ratios as an SVG, on a logarithmic scale so that a loss looks as large as the same gain.

use crate::figures::Sample;

pub struct Bar {
    pub label: String,
    pub ratio: Sample,
}

const ROW: usize = 26;

fn x(ratio: f64) -> f64 {
    (430.0 + 68.0 * ratio.log2()).round()
}

pub fn svg(bars: &[Bar]) -> String {
    let (bottom, even) = (40 + bars.len() * ROW, x(1.0));
    let grid = [0.5, 1.0, 2.0, 4.0, 8.0, 16.0].map(|ratio| {
        let (x, colour) = (x(ratio), if ratio == 1.0 { "#555" } else { "#ddd" });
        format!(r#"<path d="M{x} 34V{bottom}" stroke="{colour}"/><text x="{x}" y="{}" text-anchor="middle">{ratio}x</text>"#, bottom + 16)
    });
    let rows = bars.iter().zip((40..).step_by(ROW)).map(|(Bar { label, ratio }, y)| {
        let [low, middle, high] = [0, 50, 100].map(|percent| x(ratio.percentile(percent)));
        let (colour, text) = (if middle < even { "#c2552d" } else { "#2f6fb3" }, y + 13);
        format!(
            r##"<text x="12" y="{text}">{label}</text><path d="M{even} {line}H{middle}" stroke="{colour}" stroke-width="16"/><path d="M{low} {line}H{high}" stroke="#111"/><text x="{}" y="{text}" font-weight="bold">{:.1}x</text>"##,
            high.max(even) + 6.0,
            ratio.median(),
            line = y + 9
        )
    });
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 800 {}" font-family="sans-serif" font-size="13"><rect width="100%" height="100%" fill="#fff"/>
<text x="12" y="22" font-weight="bold">Relevo's lifecycles a second, as a multiple of each peer's: median and range</text>
{}
</svg>
"##,
        bottom + 28,
        grid.into_iter().chain(rows).collect::<Vec<_>>().join("\n")
    )
}
