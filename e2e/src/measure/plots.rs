//! The plots of docs/performance.md.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::Row;

const WIDTH: u32 = 1000;
const FONT: (&str, u32) = ("sans-serif", 15);
const TITLE: (&str, u32) = ("sans-serif", 20);
const GOOD: RGBColor = RGBColor(0x00, 0x72, 0xb2);
const BAD: RGBColor = RGBColor(0xd5, 0x5e, 0x00);
/// Each is dark enough for a thin line on white.
const LINES: [RGBColor; 5] = [GOOD, BAD, RGBColor(0x11, 0x77, 0x33), BLACK, RGBColor(0xaa, 0x44, 0x99)];

pub fn draw(rows: &[Row], folder: &Path) -> Result<()> {
    std::fs::create_dir_all(folder)?;
    let against_peer = |row: &Row| Some((format!("{} ({})", row.what(), row.peer_name()?), row.ratio()?));
    factors(&folder.join("peers.svg"), "Times better than the peer", rows.iter().filter_map(against_peer))?;
    factors(&folder.join("targets.svg"), "Times better than the target", least_headrooms(rows).into_iter())?;
    courses(&folder.join("traffic.svg"), rows)
}

/// A figure with several peers has a row for each, and is shown once, against its hardest target.
fn least_headrooms(rows: &[Row]) -> BTreeMap<String, f64> {
    let mut headrooms = BTreeMap::new();
    for row in rows {
        let Some(headroom) = row.headroom() else { continue };
        let least: &mut f64 = headrooms.entry(row.what().to_owned()).or_insert(headroom);
        *least = least.min(headroom);
    }
    headrooms
}

/// A bar for each factor, from 1 on a logarithmic scale. A figure of zero has no factor, and is left out.
fn factors(file: &Path, title: &str, bars: impl Iterator<Item = (String, f64)>) -> Result<()> {
    const MOST: f64 = 1000.0;
    let mut bars = Vec::from_iter(bars.filter(|(_, factor)| factor.is_normal()));
    bars.sort_by(|one, other| one.1.total_cmp(&other.1));
    let page = SVGBackend::new(file, (WIDTH, 80 + 17 * bars.len() as u32)).into_drawing_area();
    page.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&page)
        .caption(title, TITLE)
        .margin(10)
        .margin_left(640)
        .margin_right(70)
        .x_label_area_size(25)
        .build_cartesian_2d((0.1..MOST).log_scale(), 0.0..bars.len() as f64)?;
    let times = |factor: &f64| format!("{factor}×");
    chart.configure_mesh().disable_y_mesh().max_light_lines(0).label_style(FONT).x_label_formatter(&times).draw()?;
    let text = |side| TextStyle::from(FONT).pos(Pos::new(side, VPos::Center));
    for (line, (what, factor)) in (0..).map(f64::from).zip(bars) {
        let (end, colour) = (factor.clamp(0.1, MOST), if factor < 1.0 { BAD } else { GOOD });
        let label = |x, words, offset, side| EmptyElement::at((x, line + 0.5)) + Text::new(words, offset, text(side));
        chart.draw_series([Rectangle::new([(1.0, line + 0.15), (end, line + 0.85)], colour.filled())])?;
        chart.plotting_area().draw(&label(0.1, what, (-6, 0), HPos::Right))?;
        chart.plotting_area().draw(&label(end.max(1.0), super::row::three_digits(factor), (4, 0), HPos::Left))?;
    }
    Ok(page.present()?)
}

/// A line for each row that is the peak of a rate.
fn courses(file: &Path, rows: &[Row]) -> Result<()> {
    let rows = Vec::from_iter(rows.iter().filter(|row| !row.course().is_empty()));
    let points = || rows.iter().flat_map(|row| row.course());
    let (last, most) = points().fold((1.0_f64, 1.0_f64), |(last, most), (at, rate)| (last.max(*at), most.max(*rate)));
    let page = SVGBackend::new(file, (WIDTH, 480)).into_drawing_area();
    page.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&page)
        .caption("Requests to the API server", TITLE)
        .margin(15)
        .x_label_area_size(45)
        .y_label_area_size(55)
        .build_cartesian_2d(0.0..last, 0.0..most * 1.5)?;
    let whole = |value: &f64| format!("{value:.0}");
    let mut mesh = chart.configure_mesh();
    mesh.max_light_lines(0).label_style(FONT).x_label_formatter(&whole).y_label_formatter(&whole);
    mesh.x_desc("Seconds").y_desc("Requests a second").draw()?;
    for (row, colour) in rows.iter().zip(LINES.iter().cycle()) {
        let style = colour.stroke_width(2);
        // What follows the last comma describes the row's peak, and the line is the whole course.
        let name = row.what().rsplit_once(", ").map_or(row.what(), |(name, _)| name);
        let line = chart.draw_series(LineSeries::new(row.course().iter().copied(), style))?;
        line.label(name).legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], style));
    }
    chart.configure_series_labels().position(SeriesLabelPosition::UpperLeft).label_font(FONT).draw()?;
    Ok(page.present()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_row_is_in_the_plots_that_it_has_figures_for() -> Result<()> {
        let folder = tempfile::tempdir()?;
        let rows = [
            Row::count("a <b> c", 2.0).peer("stock", 50.0),
            Row::count("late", 8.0).at_most(4.0),
            Row::count("none at all", 0.0).at_most(0.0),
            Row::peak("5,000 nodes: writes, busiest 10 s", vec![(10.0, 3.0), (20.0, 5.0)]),
        ];
        draw(&rows, folder.path())?;
        let plot = |name| std::fs::read_to_string(folder.path().join(name));
        let (peers, targets) = (plot("peers.svg")?, plot("targets.svg")?);
        assert!(peers.contains("a &lt;b&gt; c (stock)") && peers.contains("\n25\n") && !peers.contains("late"));
        assert!(targets.contains("late") && targets.contains("\n0.5\n") && !targets.contains("none at all"));
        assert!(plot("traffic.svg")?.contains("\n5,000 nodes: writes\n"));
        Ok(())
    }

    #[test]
    fn a_figure_with_two_peers_has_one_bar_for_its_targets() {
        let against = |peer: &str, figure: f64| Row::count("idle", 2.0).peer(peer, figure).times_better(2.0);
        let rows = [against("first-fit", 12.0), against("ring", 80.0)];
        assert_eq!(least_headrooms(&rows), BTreeMap::from([("idle".to_owned(), 3.0)]));
    }
}
