//! Patterns against plain lists, and the calendars against jiff.

use jiff::ToSpan;
use jiff::civil::date;
use rstest::rstest;
use zarr_grid::{DimensionGrid, Edges, Run, check_laws, stored_edges};
use zarr_tiled::TiledDimension;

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
    let (months, years) = (
        TiledDimension::months(year.into(), month, day).unwrap(),
        TiledDimension::years(year.into(), month, day).unwrap(),
    );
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
