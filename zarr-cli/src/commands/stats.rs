use std::io;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use clap::Args;
use zarr_array::grid::order::unravel;
use zarr_array::index::{Part, Resolved};
use zarr_array::meta::Number;
use zarr_array::{DataType, Json, JsonObject, Node, Selection};
use zarr_dataset::{Dataset, Summary, Variable};

use super::info::print_json;
use crate::access::Access;
use crate::picks::Picks;
use crate::reading::Reading;
use crate::{print, table};

const COLUMNS: [&str; 6] = ["count", "missing", "minimum", "maximum", "mean", "deviation"];
/// More are no table for people or scripts, and take much memory as text.
const MOST_ROWS: u64 = 1 << 22;

/// Give the count, minimum, maximum, mean and standard deviation
#[derive(Args)]
#[command(after_help = "Examples:
  zarrkit stats era.zarr/t
  zarrkit stats era.zarr/t --sel time=2024 --over lat,lon

Values are unpacked as by `get --decode`. Missing ones are counted apart.")]
pub struct Stats {
    /// An array, or a group for all its arrays
    path: PathBuf,
    /// The cells, in NumPy's syntax, such as '0, 10:20, -1' [default: all]
    #[arg(allow_hyphen_values = true, conflicts_with_all = ["sel", "isel"])]
    selection: Option<Selection>,
    #[command(flatten)]
    picks: Picks,
    /// Reduce only these dimensions, by name or number, and keep the others as rows
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    over: Option<Vec<String>>,
    /// Take the numbers as they are stored. Only NaN is then missing
    #[arg(long)]
    raw: bool,
    /// Print JSON, for scripts
    #[arg(long)]
    json: bool,
}

impl Stats {
    pub fn run(mut self, access: &Access) -> Result<()> {
        self.over.iter_mut().flatten().for_each(|name| *name = name.trim().into());
        let node = access.node(&self.path)?;
        let results = self.measure(&node)?;
        for (reading, summary) in &results {
            if let (Err(error), false) = (reading.variable().check_time(), self.raw) {
                print::remark(&error.to_string());
            }
            let rows = zarr_array::values::element_count(summary.shape());
            ensure!(
                rows <= MOST_ROWS,
                "that would be {rows} rows; select less, or reduce over more"
            );
        }
        if self.json {
            let entry = |(reading, summary): &(Reading, Summary)| {
                (reading.variable().name().to_owned(), self.to_json(reading.variable(), summary))
            };
            let all = JsonObject::from_iter(results.iter().map(entry));
            return print_json(match node {
                Node::Array(_) => all.into_values().next().unwrap_or_default(),
                Node::Group(_) => all.into(),
            });
        }
        // Variables with the same dimensions left share a table.
        let out = &mut io::stdout().lock();
        for alike in results.chunk_by(|a, b| a.1.dimensions() == b.1.dimensions()) {
            let names = alike[0].1.dimensions().iter().map(|it| it.as_deref().unwrap_or_default());
            let heading = [""].into_iter().chain(names).chain(COLUMNS).map(print::escaped);
            let mut lines = vec![Vec::from_iter(heading)];
            for (reading, summary) in alike {
                lines.extend(self.lines(reading, summary));
            }
            table::print_aligned(out, &lines)?;
        }
        Ok(())
    }

    fn measure(&self, node: &Node) -> Result<Vec<(Reading, Summary)>> {
        let (picks, over) = (self.picks.all(), self.over.as_deref());
        let array = match node {
            Node::Array(array) => array,
            Node::Group(group) => {
                ensure!(
                    self.selection.is_none(),
                    "a group takes --sel or --isel, and no selection by position"
                );
                let dataset = Dataset::open(group.location())?;
                let with_coordinates = |(variable, selection, summary): (&Variable, _, _)| {
                    let coordinates = variable.dimensions().iter().flatten();
                    let coordinates = coordinates.filter_map(|name| dataset.coordinate(name));
                    let others = coordinates.filter(|it| it.name() != variable.name());
                    let variables = [variable].into_iter().chain(others).cloned().collect();
                    let dataset = Dataset::new(variables, JsonObject::new());
                    (Reading { dataset, selection, decodes: true }, summary)
                };
                return Ok(dataset
                    .stats(&picks, over, self.raw)?
                    .into_iter()
                    .map(with_coordinates)
                    .collect());
            }
        };
        let mut reading = match (&picks[..], over) {
            ([], None) => Reading::alone(array),
            _ => Reading::for_display(array, &picks)?,
        };
        if self.selection.is_some() || !picks.is_empty() || over.is_some() {
            reading.select(self.selection.clone(), &picks)?;
        }
        match reading.variable().stats_over(&reading.selection, over, self.raw)? {
            Some(summary) => Ok(vec![(reading, summary)]),
            None => bail!("the array holds {}, and not real numbers", array.data_type()),
        }
    }

    fn row(&self, variable: &Variable, stats: &zarr_dataset::Stats) -> [Json; 6] {
        let is_single = *variable.array().data_type() == DataType::Float32;
        let plain = |number: Number| match number {
            Number::Int(value) => Json::Int(value),
            Number::Float(value) if is_single && !self.json && !variable.is_time() => {
                variable.text(number).parse().unwrap_or(value).into()
            }
            Number::Float(value) => value.into(),
        };
        let value = |number| match variable.is_time() && !self.raw {
            true => variable.text(number).into(),
            false => plain(number),
        };
        [
            stats.count.into(),
            stats.missing.into(),
            stats.minimum.map(value).into(),
            stats.maximum.map(value).into(),
            stats.mean().map(Number::Float).map(value).into(),
            // That of times is in their units.
            stats.deviation().map(Number::Float).map(plain).into(),
        ]
    }

    /// With `--over`, each column is nested lists of the shape that is left.
    fn to_json(&self, variable: &Variable, summary: &Summary) -> Json {
        let mut columns: [Vec<Json>; 6] = Default::default();
        for stats in summary.cells() {
            columns.iter_mut().zip(self.row(variable, &stats)).for_each(|(all, one)| all.push(one));
        }
        let columns = columns.map(|cells| nested(&mut cells.into_iter(), summary.shape()));
        let names =
            self.over.as_ref().map(|_| ("dimensions", summary.dimensions().to_vec().into()));
        Json::object(names.into_iter().chain(COLUMNS.into_iter().zip(columns)))
    }

    fn lines(&self, reading: &Reading, summary: &Summary) -> Vec<Vec<String>> {
        let has_places = !summary.axes().is_empty();
        let labels = has_places.then(|| reading.axis_labels(&reading.selection).ok()).flatten();
        let part = reading.selection.resolve(reading.array().grid()).map(Resolved::into_part);
        let taken =
            part.iter().filter_map(Part::axes).flatten().filter(|it| it.result_axis().is_some());
        let taken = Vec::from_iter(taken);
        let along = |&axis: &usize| match labels.as_ref().and_then(|labels| labels[axis].clone()) {
            Some(texts) => Vec::from_iter(texts.into_iter().map(print::shortened)),
            None => Vec::from_iter(taken[axis].to_vec().iter().map(u64::to_string)),
        };
        let labels = Vec::from_iter(summary.axes().iter().map(along));
        let cell = |value: Json| match value {
            Json::Null => "-".into(),
            value => value.as_str().map_or_else(|| value.to_string(), str::to_owned),
        };
        let line = |(stats, nth)| {
            let places = labels
                .iter()
                .zip(unravel(nth, summary.shape()))
                .map(|(all, at)| all[at as usize].clone());
            let cells = self.row(reading.variable(), &stats).map(cell);
            [print::escaped(reading.variable().name())]
                .into_iter()
                .chain(places)
                .chain(cells)
                .collect()
        };
        summary.cells().zip(0..).map(line).collect()
    }
}

fn nested(cells: &mut impl Iterator<Item = Json>, shape: &[u64]) -> Json {
    match shape.split_first() {
        Some((&length, inner)) => (0..length).map(|_| nested(cells, inner)).collect(),
        None => cells.next().unwrap_or_default(),
    }
}
