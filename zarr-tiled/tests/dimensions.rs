//! Patterns against plain lists, and the calendars against jiff.

use jiff::ToSpan;
use jiff::civil::date;
use rstest::rstest;
use zarr_grid::{DimensionGrid, Edges, Run, check_laws, stored_edges};
use zarr_tiled::{Calendar, TiledDimension};

#[rstest]
#[case(2020, 1, 1)]
#[case(1899, 12, 31)]
#[case(2000, 2, 29)]
#[case(-5, 7, 14)]
fn calendars_agree_with_jiff_for_over_a_cycle(
    #[case] year: i16,
    #[case] month: u8,
    #[case] day: u8,
) {
    let months = TiledDimension::months(year.into(), month, day).unwrap();
    let years = TiledDimension::years(year.into(), month, day).unwrap();
    let start = date(year, month as i8, day as i8);
    for (index, today) in (0..150_000).zip(start.series(1.day())) {
        let years_on = i64::from(today.year() - year);
        assert_eq!(years.chunk_at(index), years_on as u64, "{today}");
        assert_eq!(
            months.chunk_at(index),
            (years_on * 12 + i64::from(today.month() - start.month())) as u64,
            "{today}"
        );
    }
    for dimension in [months.scaled(24).unwrap(), months, years] {
        check_laws(&dimension, u64::MAX).unwrap();
    }
}

#[test]
fn a_pattern_repeats_and_is_stored_as_standard_edges() {
    let weeks = TiledDimension::new([5, 2]).unwrap();
    check_laws(&weeks, u64::MAX).unwrap();
    assert_eq!(
        stored_edges(&weeks, 8),
        Ok(Edges::Runs([5, 2, 5].map(|size| Run { size, count: 1 }).into()))
    );
    assert_eq!(stored_edges(&TiledDimension::new([3, 3]).unwrap(), 8), Ok(Edges::Fixed(3)));
}

#[test]
fn an_axis_that_begins_later_has_a_shorter_first_edge_and_is_remembered() {
    let hours = TiledDimension::months(2024, 1, 1).unwrap().scaled(24).unwrap();
    let years = TiledDimension::new([12]).unwrap();
    for (whole, edges) in [(hours, [31 * 24 - 6, 29 * 24, 31 * 24]), (years, [6, 12, 12])] {
        assert!(whole.clone().skipping(whole.chunk_size(0)).is_err());
        let later = whole.skipping(6).unwrap();
        check_laws(&later, u64::MAX).unwrap();
        let recalled = zarr_tiled::registry().build(&later.spec().unwrap()).unwrap();
        assert_eq!([0, 1, 2].map(|chunk| recalled.chunk_size(chunk)), edges);
    }
}

#[test]
fn hours_start_within_the_first_month() {
    let hours = TiledDimension::months(2021, 2, 27).unwrap().scaled(24).unwrap();
    assert_eq!([hours.chunk_size(0), hours.chunk_size(1)], [2 * 24, 31 * 24]);
}

#[test]
fn impossible_dimensions_are_refused() {
    assert_eq!(
        TiledDimension::months(2100, 2, 29).unwrap_err().to_string(),
        "2100-02-29 is not a date"
    );
    assert!(TiledDimension::years(2020, 0, 1).is_err());
    for pattern in [&[][..], &[1, 0], &[u64::MAX, 1]] {
        assert!(TiledDimension::new(pattern.iter().copied()).is_err());
    }
}

/// The lengths are those of the CF conventions, section 4.4. The Python tests compare with cftime.
#[rstest]
#[case("months:2024-01-30@noleap", [2, 28, 31])]
#[case("months:2023-01-01@366_day", [31, 29, 31])]
#[case("months:2023-02-30@360_day", [1, 30, 30])]
#[case("years:1899-01-01@julian", [365, 366, 365])]
#[case("years:1899-01-01@standard", [365, 365, 365])]
#[case("years:1499-01-01@gregorian", [365, 366, 365])]
#[case("years:1499-01-01", [365, 365, 365])]
#[case("years:1581-01-01@standard", [365, 355, 365])]
#[case("months:1582-09-30@standard", [1, 21, 30])]
#[case("months:1582-10-15@standard", [17, 30, 31])]
#[case("months:0001-01-01@standard", [31, 28, 31])]
#[case("years:-0001-12-31x24@proleptic_gregorian", [24, 366 * 24, 365 * 24])]
#[case(" months: 2023-1-1 00:00:00 x 2 @ NoLeap ", [62, 56, 62])]
fn each_calendar_has_its_edges_and_comes_back_from_its_spec(
    #[case] dimension: TiledDimension,
    #[case] edges: [u64; 3],
) {
    assert_eq!([0, 1, 2].map(|chunk| dimension.chunk_size(chunk)), edges);
    check_laws(&dimension, u64::MAX).unwrap();
    let rebuilt = zarr_tiled::registry().build(&dimension.spec().unwrap()).unwrap();
    assert_eq!(stored_edges(&*rebuilt, 999_999), stored_edges(&dimension, 999_999));
}

#[test]
fn a_scaled_pattern_comes_back_from_its_spec() {
    let spec = TiledDimension::new([5, 5, 2]).unwrap().scaled(3).unwrap().spec().unwrap();
    assert_eq!(spec.configuration["pattern"].to_string(), "[[15, 2], 6]");
    let rebuilt = zarr_tiled::registry().build(&spec).unwrap();
    assert_eq!([0, 1, 2, 3].map(|chunk| rebuilt.chunk_size(chunk)), [15, 15, 6, 15]);
}

#[test]
fn whole_months_of_30_days_are_a_regular_grid() {
    let months = Calendar::Days360.months(2023, 3, 1).unwrap();
    assert_eq!(stored_edges(&months, 100), Ok(Edges::Fixed(30)));
}

#[rstest]
#[case("months", "such as months:2020-01-01")]
#[case("weeks:2023-01-01", "`months` or `years`")]
#[case("months:23-01-01", "YYYY-MM-DD")]
#[case("months:2023-01-01T06:00", "midnight")]
#[case("months:2023-01-01x0", "steps a day")]
#[case("months:2023-01-01x999999999999999999", "2^64")]
#[case("months:2023-01-01@lunar", "noleap")]
#[case("months:2023-01-31@360_day", "2023-01-31 is not a date")]
#[case("months:1582-10-05@standard", "is not a date")]
#[case("years:0000-01-01@julian", "is not a date")]
fn bad_text_is_refused_with_its_cause(#[case] text: &str, #[case] cause: &str) {
    let message = text.parse::<TiledDimension>().unwrap_err().to_string();
    assert!(message.contains(cause), "{message}");
}
