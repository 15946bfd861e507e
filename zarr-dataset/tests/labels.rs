//! Dates against jiff and cftime, and selections against plain lists.

use jiff::ToSpan;
use jiff::civil::date;
use rstest::rstest;
use zarr_array::meta::Number;
use zarr_array::store::MemoryStore;
use zarr_array::{Array, DataType, Input, JsonObject, Values};
use zarr_dataset::{Dataset, Pick, Variable};

fn axis(
    data_type: DataType,
    count: u64,
    attributes: &[(&str, &str)],
    values: impl Input,
) -> Variable {
    let mut builder = Array::builder([count], data_type).dimension_names(["x"]).compressors([]);
    for (name, value) in attributes {
        builder = builder.attribute(name, *value);
    }
    Variable::new("x", builder.create_from(&MemoryStore::default(), values).unwrap())
}

fn dates(variable: &Variable) -> Vec<String> {
    variable.dates(&variable.array().read(..).unwrap()).unwrap().unwrap()
}

/// The positions that `label` selects, and whether the axis stays.
fn picked(coordinate: &Variable, label: &str) -> Result<(Vec<u64>, bool), String> {
    let count = coordinate.array().shape()[0];
    let positions = axis(DataType::UInt64, count, &[], Vec::from_iter(0..count));
    let positions = Variable::new("position", positions.array().clone());
    let dataset = Dataset::new(vec![coordinate.clone(), positions.clone()], JsonObject::new());
    let selection = dataset.selection(&positions, &[Pick::by_label("x", label)]);
    let values: Values =
        positions.array().read(selection.map_err(|error| error.to_string())?).unwrap();
    let stays = !values.shape().is_empty();
    Ok((values.into_vec().unwrap(), stays))
}

#[test]
fn gregorian_dates_are_those_of_jiff() {
    let days = Vec::from_iter((-800_000..800_000).step_by(97));
    let units = [("units", "days since 1970-01-01"), ("calendar", "proleptic_gregorian")];
    let found = dates(&axis(DataType::Int32, days.len() as u64, &units, &days));
    for (day, text) in days.into_iter().zip(found) {
        let expected = date(1970, 1, 1) + day.days();
        let sign = if expected.year() < 0 { "-" } else { "" };
        let year = expected.year().abs();
        assert_eq!(text, format!("{sign}{year:04}-{:02}-{:02}", expected.month(), expected.day()));
    }
}

/// As `cftime.num2date` gives them.
#[rstest]
#[case("days since 1582-10-04", "standard", 1.0, "1582-10-15")]
#[case("hours since 1-1-1 00:00:0.0", "gregorian", 17_067_072.0, "1948-01-01")]
#[case("days since 1900-02-28", "julian", 1.0, "1900-02-29")]
#[case("days since 0000-01-01", "365_day", 738_819.5, "2024-03-01T12:00:00")]
#[case("days since 2023-02-28", "all_leap", 1.0, "2023-02-29")]
#[case("months since 1850-01-30", "360_day", 1.0, "1850-02-30")]
#[case("seconds since 1992-10-8 15:15:42.5 -6:00", "standard", 0.0, "1992-10-08T21:15:42.5")]
#[case("Minutes since 2000-01-01T00:00:00Z", "Standard", -1.0, "1999-12-31T23:59:00")]
#[case("days since 1850-01-01", "noleap", 60_000.0 + 1.0 / 24.0, "2014-05-21T01:00:00")]
fn units_are_read_as_people_write_them(
    #[case] units: &str,
    #[case] calendar: &str,
    #[case] number: f64,
    #[case] expected: &str,
) {
    let time = axis(DataType::Float64, 1, &[("units", units), ("calendar", calendar)], [number]);
    assert_eq!(dates(&time), [expected]);
}

#[test]
fn a_packing_in_quotes_is_read_as_numbers() {
    let packing = [("scale_factor", "0.5"), ("missing_value", "-9999.0")];
    let packed = axis(DataType::Int16, 2, &packing, [3_i16, -9999]);
    let decoded = packed.decode(packed.array().read(..).unwrap()).unwrap();
    assert_eq!(format!("{:?}", decoded.into_vec::<f64>().unwrap()), "[1.5, NaN]");
}

#[test]
fn numbers_that_are_no_dates_stay_numbers() {
    let extremes = [f64::MAX, f64::MIN, 1e18, f64::INFINITY, f64::NAN];
    let time = axis(DataType::Float64, 5, &[("units", "days since 2000-01-01")], extremes);
    assert_eq!(dates(&time)[2..], ["1e18", "inf", ""]);
    for units in ["months since 2000-01-01", "days since the flood", "days since 2023-02-29"] {
        assert!(!axis(DataType::Int8, 1, &[("units", units)], [1_i8]).is_time());
    }
    assert_eq!(time.text(Number::Int(i128::MAX)), i128::MAX.to_string());
}

#[rstest]
#[case("2024", 2..10, true)]
#[case("2023-12", 0..2, true)]
#[case("2024-01-01", 2..6, true)]
#[case("2024-01-01T06", 3..4, false)]
#[case("2024-01-01 06:00:00", 3..4, false)]
#[case("2024-01-01T07:00+01:00", 3..4, false)]
#[case("2024-01-01T06:00:2024-01-02", 3..10, true)]
#[case("2024-01-01:2023", 0..6, true)]
#[case(":2024-01-01T06:00", 0..4, true)]
#[case("2024-01-02T06:00:", 7..10, true)]
fn a_date_stands_for_all_of_its_span(
    #[case] label: &str,
    #[case] span: std::ops::Range<u64>,
    #[case] stays: bool,
) {
    let hours = Vec::from_iter((-12..48).step_by(6));
    let time = axis(DataType::Int32, 10, &[("units", "hours since 2024-01-01")], hours);
    assert_eq!(picked(&time, label), Ok((span.collect(), stays)));
}

#[rstest]
#[case("47.9", &[1], false)]
#[case("45.5", &[3], false)]
#[case("49.1:47.1", &[0, 1, 2], true)]
#[case("47:49", &[1, 2], true)]
#[case("48:", &[2, 3], true)]
#[case(":48", &[0, 1], true)]
#[case("[46, 49]", &[3, 0], true)]
fn numbers_are_found_on_an_axis_that_falls(
    #[case] label: &str,
    #[case] positions: &[u64],
    #[case] stays: bool,
) {
    let latitude = axis(DataType::Float32, 4, &[], [49.1_f32, 48.1, 47.1, 46.1]);
    assert_eq!(picked(&latitude, label), Ok((positions.to_vec(), stays)));
}

#[test]
fn a_label_that_is_not_there_tells_what_is() {
    let time = axis(DataType::Int32, 3, &[("units", "days since 2023-02-27")], [0, 1, 2]);
    let longitude = axis(DataType::Float64, 4, &[], [0.0, 0.1, 0.2, 0.1 + 0.2]);
    let towns = axis(DataType::String, 2, &[], ["Oslo", "Zürich, CH"]);
    assert_eq!(picked(&longitude, "0.1:0.3"), Ok((vec![1, 2, 3], true)));
    assert_eq!(picked(&towns, r#"["Zürich, CH",Oslo]"#), Ok((vec![1, 0], true)));
    for (coordinate, label, ending) in [
        (&time, "2024-01", "it has 3 steps from 2023-02-27 to 2023-03-01"),
        (&time, "2023-02-29", "calendar of \"x\"; it has 3 steps from 2023-02-27 to 2023-03-01"),
        (&longitude, "-9", "it has 4 steps from 0.0 to 0.30000000000000004"),
        (&towns, "Bern", "choose from Oslo, Zürich, CH"),
    ] {
        let message = picked(coordinate, label).unwrap_err();
        assert!(message.ends_with(ending), "{message}");
    }
}
