//! Which axes of a selection become the rows, the columns and the colours of a picture.

use anyhow::{Context, Result, bail, ensure};
use zarr_array::{Array, DataType, Selection, Values};
use zarr_dataset::Variable;
use zarr_image::{Image, Level};

use super::cells::Cells;
use super::{Motif, Size};
use crate::print::remark;
use crate::reading::Reading;

const MOST_BANDS: u64 = 64;

pub struct View {
    pub reading: Reading,
    pub image: Option<Image>,
    /// The cells taken along each axis of the array. Each axis has at least one.
    pub cells: Vec<Cells>,
    /// The numbers of these axes in the array.
    pub rows: usize,
    pub columns: usize,
    pub bands: Option<usize>,
}

impl View {
    pub fn of_array(array: &Array, motif: Motif) -> Result<Self> {
        let reading = Reading::for_display(array, &motif.picks)?;
        let mut view = Self::new(reading, None, motif)?;
        // The values are worth showing even if a coordinate is damaged.
        if let Err(error) = view.turn_north_up() {
            remark(&format!("north may not be up: {error:#}"));
        }
        Ok(view)
    }

    /// The selection is in the first level.
    pub fn of_image(image: Image, mut motif: Motif) -> Result<Self> {
        let names = image.axes().iter().map(|axis| axis.name.clone());
        let variable = Variable::of(image.levels()[0].array.clone()).with_dimensions(names)?;
        if motif.selection.is_none() {
            motif.selection = Some(image.select(&motif.picks)?);
        }
        Self::new(Reading::of_variable(variable), Some(image), motif)
    }

    fn new(mut reading: Reading, image: Option<Image>, motif: Motif) -> Result<Self> {
        reading.select(motif.selection, &motif.picks)?;
        reading.decodes = motif.decodes;
        let data_type = reading.data_type()?;
        let is_real = data_type.load(&data_type.default_element()).is_some();
        ensure!(is_real, "a picture needs real numbers, not {data_type}");

        let shape = reading.array().shape_of(&reading.selection)?;
        let part = reading.selection.resolve(reading.array().grid())?.into_part();
        let axes = Vec::from_iter(part.axes().context("single points have no axes")?);
        let kept = (0..axes.len()).filter(|&axis| axes[axis].result_axis().is_some());
        let mut kept = Vec::from_iter(kept);
        let cells = axes.into_iter().map(Cells::of).collect();
        let mut view = Self { reading, image, cells, rows: 0, columns: 0, bands: None };
        let has_cells = !shape.contains(&0);
        if has_cells {
            view.reduce(&mut kept);
        }
        let ([rows, columns], true) = (&kept[..], has_cells) else {
            bail!("a picture needs two axes with cells, and the selection has the shape {shape:?}")
        };
        (view.rows, view.columns) = (*rows, *columns);
        let count = view.band_count();
        ensure!(count <= MOST_BANDS, "{count} channels are too many for one picture; select some");
        Ok(view)
    }

    /// Takes axes out of `kept` until two are left, as far as it is clear which.
    fn reduce(&mut self, kept: &mut Vec<usize>) {
        let take = |kept: &mut Vec<usize>, is_spare: &dyn Fn(usize) -> bool| {
            let at = kept.iter().position(|&axis| is_spare(axis)).filter(|_| kept.len() > 2)?;
            Some(kept.remove(at))
        };
        if let Some(image) = &self.image {
            sort_in_space(image, kept);
            self.bands = take(kept, &|axis| image.axes()[axis].is("channel"));
        }
        while take(kept, &|axis| self.cells[axis].count() == 1).is_some() {}
        let Some(image) = &self.image else {
            self.bands = self.axis_of_three_colors(kept);
            kept.retain(|&axis| Some(axis) != self.bands);
            return;
        };
        let shape = self.reading.array().shape();
        let mut chosen = Vec::new();
        let mut all = Vec::from_iter(0..shape.len());
        sort_in_space(image, &mut all);
        let in_plane = |axis| all[all.len().saturating_sub(2)..].contains(&axis);
        while let Some(axis) =
            take(kept, &|axis| kept_whole(&self.cells[axis], shape[axis]) && !in_plane(axis))
        {
            let index = if image.axes()[axis].is("space") { shape[axis] / 2 } else { 0 };
            self.cells[axis] = Cells::one(index);
            chosen.push(format!("{}={index}", image.axes()[axis].name));
        }
        if !chosen.is_empty() && kept.len() == 2 {
            remark(&format!("showing {}; choose another plane with --isel", chosen.join(",")));
        }
    }

    fn axis_of_three_colors(&self, kept: &[usize]) -> Option<usize> {
        let [first, _, last] = *kept else { return None };
        let is_time = |axis| self.reading.coordinate(axis).is_some_and(Variable::is_time);
        let fits = |&axis: &usize| self.cells[axis].count() == 3 && !is_time(axis);
        let axis = [last, first].into_iter().find(fits)?;
        remark(&format!("axis {axis} is drawn as red, green and blue"));
        Some(axis)
    }

    pub fn size(&self) -> Size {
        Size { width: self.cells[self.columns].count(), height: self.cells[self.rows].count() }
    }

    pub fn band_count(&self) -> u64 {
        self.bands.map_or(1, |axis| self.cells[axis].count())
    }

    /// Whether the values are red, green and blue already, and need no scaling.
    pub fn is_photograph(&self) -> bool {
        let is_bytes = self.reading.data_type().is_ok_and(|own| own == DataType::UInt8);
        is_bytes && self.band_count() == 3 && self.band_colors() == super::colors::PRIMARIES
    }

    /// The colour of each band: the image's own, or else red, green, blue and so on.
    pub fn band_colors(&self) -> Vec<[u8; 3]> {
        let channels = self.image.as_ref().map(Image::channels).unwrap_or_default();
        let axes = self.image.as_ref().map_or(&[][..], Image::axes);
        let axis = axes.iter().position(|axis| axis.is("channel"));
        let color = |band: u64| {
            let channel = axis.map_or(0, |axis| self.cells[axis].nth(band));
            let is_one_channel = ![self.rows, self.columns].map(Some).contains(&axis);
            let given = channels.get(channel as usize).filter(|_| is_one_channel);
            let own = given.and_then(|channel| channel.color);
            own.unwrap_or(super::colors::nth_of(band, self.band_count()))
        };
        (0..self.band_count()).map(color).collect()
    }

    /// Leaves a cell for each pixel, from the coarsest level that has enough.
    pub fn shrink(&mut self, size: Size) {
        let mut counts = Vec::from_iter(self.cells.iter().map(Cells::count));
        (counts[self.rows], counts[self.columns]) = (size.height, size.width);
        let mut coarseness = vec![1.0; counts.len()];
        let levels = self.image.as_ref().map_or(&[][..], Image::levels);
        let coarseness_of = |level: &Level| {
            Vec::from_iter(level.scale.iter().zip(&levels[0].scale).map(|(own, first)| own / first))
        };
        // A level whose scale is not true of its shape would show other cells.
        let is_sound = |level: &Level| {
            !level.array.shape().contains(&0) && level.covers_the_same_space_as(&levels[0])
        };
        let is_enough = |level: &&Level| {
            let factors = coarseness_of(level).into_iter().zip(&self.cells);
            let available =
                factors.map(|(factor, cells)| cells.count() as f64 * cells.spacing() / factor);
            available.zip(&counts).all(|(available, &count)| available.ceil() >= count as f64)
        };
        if size != self.size()
            && let Some(level) = levels.iter().filter(|level| is_sound(level)).rfind(is_enough)
        {
            coarseness = coarseness_of(level);
            let decodes = self.reading.decodes;
            self.reading = Reading::alone(&level.array);
            self.reading.decodes = decodes;
        }
        for (axis, cells) in self.cells.iter_mut().enumerate() {
            *cells =
                cells.sampled(counts[axis], coarseness[axis], self.reading.array().shape()[axis]);
        }
    }

    /// One band, row by row. What is missing is NaN.
    pub fn read(&self, band: usize) -> Result<Vec<f64>> {
        let mut cells = self.cells.clone();
        if let Some(axis) = self.bands {
            cells[axis] = Cells::one(cells[axis].nth(band as u64));
        }
        let array = self.reading.array();
        let stored: Values = array.read(Selection::axes(cells.iter().map(Cells::index)))?;
        let missing = self.reading.variable().missing_values()?;
        let is_missing =
            Vec::from_iter(stored.elements().map(|own| missing.iter().any(|mark| mark == own)));
        let values = self.reading.decoded(stored)?;

        let Size { width, height } = self.size();
        let number = |pixel: u64| {
            let is_transposed = self.rows > self.columns;
            let at =
                if is_transposed { pixel % width * height + pixel / width } else { pixel } as usize;
            let number = values.data_type().load(values.element(at)).filter(|_| !is_missing[at]);
            number.map_or(f64::NAN, |number| number.to_f64())
        };
        Ok((0..width * height).map(number).collect())
    }
}

/// Puts z, y and x among `axes` in that order, where the image has them in another, as webKnossos does.
fn sort_in_space(image: &Image, axes: &mut [usize]) {
    let rank = |axis: usize| {
        ["z", "y", "x"].iter().position(|name| image.axes()[axis].name.eq_ignore_ascii_case(name))
    };
    let mut in_space = (0..image.axes().len()).filter(|&axis| image.axes()[axis].is("space"));
    if in_space.all(|axis| rank(axis).is_some()) {
        axes.sort_by_key(|&axis| rank(axis));
    }
}

fn kept_whole(cells: &Cells, length: u64) -> bool {
    matches!(cells, Cells::Even { step: 1, count, .. } if *count == length)
}
