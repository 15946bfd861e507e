//! Finds given labels among the stored ones of a coordinate, and puts the new ones in order.

use std::cmp::Ordering;

use zarr_array::meta::Number;
use zarr_array::{DataType, Values};

use crate::encode::Encoder;
use crate::labels::is_longitude;
use crate::{Error, Result, Variable};

/// A label as the coordinate stores it.
#[derive(Debug, Clone)]
pub(super) enum Key {
    Number(Number),
    /// Text, or anything else that has no order of its own.
    Bytes(Vec<u8>),
}

impl Key {
    fn compare(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Number(Number::Int(a)), Self::Number(Number::Int(b))) => a.cmp(b),
            (Self::Bytes(a), Self::Bytes(b)) => a.cmp(b),
            _ => self.to_f64().partial_cmp(&other.to_f64()).unwrap_or(Ordering::Equal),
        }
    }

    pub fn to_f64(&self) -> f64 {
        if let Self::Number(number) = self { number.to_f64() } else { f64::NAN }
    }
}

/// The labels of one dimension, on both sides.
pub(super) struct Labels {
    /// The coordinate as it is stored, or will be.
    pub coordinate: Variable,
    /// The stored labels, and after [`place`](Self::place) the new ones too.
    pub all: Vec<Key>,
    given: Vec<Key>,
    /// The given labels before they were rounded to the stored type.
    exact: Vec<f64>,
    given_type: DataType,
    encoder: Encoder,
}

impl Labels {
    /// `values` are those of `given`.
    pub fn new(
        coordinate: &Variable,
        given: &Variable,
        values: Values,
        is_stored: bool,
    ) -> Result<Self> {
        let encoder = Encoder::between(given, coordinate)?;
        let keys = |values: Values| -> Vec<Key> {
            let key = |element: &[u8]| match encoder.has_numbers() {
                true => Key::Number(encoder.decoded(element).unwrap_or(Number::Float(f64::NAN))),
                false => Key::Bytes(element.into()),
            };
            values.elements().map(key).collect()
        };
        let exact = |element| encoder.exact(element).map_or(f64::NAN, Number::to_f64);
        Ok(Self {
            exact: values.elements().map(exact).collect(),
            all: if is_stored { keys(coordinate.array().read(..)?) } else { Vec::new() },
            given: keys(encoder.encode(values)?),
            given_type: given.array().data_type().clone(),
            coordinate: coordinate.clone(),
            encoder,
        })
    }

    pub fn text(&self, key: &Key) -> String {
        match key {
            Key::Number(number) => self.coordinate.text(*number),
            Key::Bytes(element) => {
                self.coordinate.array().data_type().element_to_json(element).excerpt()
            }
        }
    }

    fn refusal(&self, problem: String) -> Error {
        Error::Invalid(format!("{:?} {problem}", self.coordinate.name()))
    }

    fn is_missing(key: &Key) -> bool {
        matches!(key, Key::Number(Number::Float(value)) if value.is_nan())
    }

    fn is_same(&self, a: &Key, b: &Key) -> bool {
        match (Self::is_missing(a), Self::is_missing(b)) {
            (false, false) => {
                a.compare(b).is_eq()
                    || (a.to_f64() - b.to_f64()).abs() < self.encoder.noise_at(a.to_f64())
            }
            (a, b) => a && b,
        }
    }

    /// Whether the given labels are the stored ones, in their order. They may then repeat.
    pub fn are_identical(&self) -> bool {
        self.all.len() == self.given.len()
            && self.all.iter().zip(&self.given).all(|(stored, given)| self.is_same(stored, given))
    }

    /// Makes the given labels those of a new dimension, as they are.
    pub fn take_all(&mut self) {
        self.all = self.given.clone();
    }

    /// The position of each given label, or `None` if it is new.
    pub fn find(&self) -> Result<Vec<Option<u64>>> {
        if self.all.iter().chain(&self.given).any(Self::is_missing) {
            return Err(self.refusal("has a missing value".into()));
        }
        let mut order = Vec::from_iter(0..self.all.len());
        order.sort_by(|&a, &b| self.all[a].compare(&self.all[b]));
        let find = |key: &Key| {
            let after = order.partition_point(|&at| self.all[at].compare(key).is_lt());
            let around = &order[after.saturating_sub(2)..order.len().min(after + 2)];
            let mut equal = around.iter().filter(|&&at| self.is_same(&self.all[at], key));
            match (equal.next(), equal.next()) {
                (Some(&at), None) => Ok(Some(at as u64)),
                (Some(_), Some(_)) => {
                    Err(self.refusal(format!("is stored with {} twice", self.text(key))))
                }
                _ => around
                    .iter()
                    .try_for_each(|&at| self.check_apart(&self.all[at], key))
                    .map(|()| None),
            }
        };
        self.given.iter().map(find).collect()
    }

    /// A float that differs from a stored one in its last bits may be meant as either.
    fn check_apart(&self, stored: &Key, new: &Key) -> Result<()> {
        let epsilon = match (&self.given_type, self.coordinate.array().data_type()) {
            (DataType::Float32, _) | (_, DataType::Float32) => f32::EPSILON.into(),
            (_, DataType::Float64) => f64::EPSILON,
            _ => return Ok(()),
        };
        let (a, b) = (stored.to_f64(), new.to_f64());
        let are_whole = a.fract() == 0.0 && b.fract() == 0.0;
        if (a - b).abs() <= 2.0 * epsilon * a.abs() && !are_whole {
            return Err(self.refusal(format!(
                "has {b:?}, which is nearly the stored {a:?}; give it the stored labels"
            )));
        }
        Ok(())
    }

    /// Gives the position of each given label, with the new ones at the end. In an append they must
    /// come in the order of the axis, and otherwise they are sorted.
    pub fn place(&mut self, found: &[Option<u64>], is_append: bool) -> Result<Vec<u64>> {
        let length = self.all.len();
        let mut new = Vec::from_iter((0..found.len()).filter(|&at| found[at].is_none()));
        if let Some(order) = self.order(is_append) {
            if is_append {
                self.check_order(&self.given, order, "")?;
            }
            new.sort_by(|&a, &b| self.given[a].compare(&self.given[b]));
            if order.is_gt() {
                new.reverse();
            }
            if let Some((last, &first)) = self.all.last().zip(new.first()) {
                let pair = [last.clone(), self.given[first].clone()];
                self.check_order(&pair, order, ", which is the last stored step")?;
            }
        }
        let mut positions = Vec::from_iter(found.iter().map(|at| at.unwrap_or(0)));
        for at in new {
            positions[at] = self.all.len() as u64;
            self.all.push(self.given[at].clone());
        }
        self.check_distinct()?;
        self.check_circle(length).map(|()| positions)
    }

    /// How each label must compare with the next. Times rise, unless the stored ones fall.
    fn order(&self, is_append: bool) -> Option<Ordering> {
        let holds =
            |order: &Ordering| self.all.windows(2).all(|pair| pair[0].compare(&pair[1]) == *order);
        let stored = match self.all.len() {
            _ if !self.encoder.has_numbers() => None,
            0 => None,
            1 => is_append.then_some(Ordering::Less),
            _ => [Ordering::Less, Ordering::Greater].into_iter().find(holds),
        };
        stored.or(self.coordinate.is_time().then_some(Ordering::Less))
    }

    fn check_order(&self, keys: &[Key], order: Ordering, which: &str) -> Result<()> {
        let Some(pair) = keys.windows(2).find(|pair| pair[0].compare(&pair[1]) != order) else {
            return Ok(());
        };
        let [last, step] = [&pair[0], &pair[1]].map(|key| self.text(key));
        Err(self.refusal(format!("is out of order: {step} cannot follow {last}{which}")))
    }

    fn check_distinct(&self) -> Result<()> {
        let mut given = Vec::from_iter(&self.given);
        given.sort_by(|a, b| a.compare(b));
        match given.windows(2).find(|pair| self.is_same(pair[0], pair[1])) {
            Some(pair) => Err(self.refusal(format!("is given with {} twice", self.text(pair[0])))),
            None => Ok(()),
        }
    }

    /// The stored type may round a label, but not so far that it could be taken for another step.
    pub fn check_rounding(&self) -> Result<()> {
        let rounded = self.given.iter().map(Key::to_f64).zip(&self.exact);
        let errors = rounded.map(|(key, &exact)| ((key - exact).abs(), exact));
        let mut errors =
            errors.filter(|&(error, exact)| error > self.encoder.noise_at(exact)).peekable();
        if errors.peek().is_none() {
            return Ok(());
        }
        let mut all = Vec::from_iter(self.all.iter().map(Key::to_f64));
        all.sort_by(f64::total_cmp);
        let steps = all.windows(2).map(|pair| pair[1] - pair[0]).filter(|&step| step > 0.0);
        let step = steps.fold(f64::INFINITY, f64::min);
        match errors
            .find(|&(error, exact)| error > step / 10.0 || (exact.fract() == 0.0 && error >= 1.0))
        {
            Some((_, exact)) => Err(self.refusal(format!(
                "cannot hold {exact:?}: it is stored as {}, which is too coarse",
                self.coordinate.array().data_type()
            ))),
            None => Ok(()),
        }
    }

    /// New longitudes that are in another convention would repeat stored ones.
    fn check_circle(&self, length: usize) -> Result<()> {
        if length == 0 || length == self.all.len() || !is_longitude(&self.coordinate) {
            return Ok(());
        }
        let values = || self.all.iter().map(Key::to_f64);
        let (west, east) = (values().fold(f64::MAX, f64::min), values().fold(f64::MIN, f64::max));
        if east - west > 359.9999 {
            return Err(self.refusal(format!(
                "would go round more than once, from {west} to {east}; give it the stored convention"
            )));
        }
        Ok(())
    }
}
