//! Finds the dimensions along which pieces are joined, and where each piece lies on them.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use zarr_array::Parallel;
use zarr_array::meta::Number;

use super::times::time_of;
use super::{Part, Piece, conflict};
use crate::dataset::named_axes;
use crate::{Error, Result, Variable};

/// A coordinate's value in a form that compares exactly. That of a time is its moment.
type Label = i128;
pub(super) const MISSING: Label = Label::MIN;

/// The labels of each piece that has the coordinate. Equal lists are one allocation.
type Labelled<'a> = Vec<(Part<'a>, Arc<[Label]>)>;

pub(super) struct Axes<'a> {
    pieces: &'a [Piece],
    /// All labels of each coordinate of numbers or times.
    labels: BTreeMap<&'a str, Arc<[Label]>>,
    /// For each joined dimension, the place on it of each piece that has it.
    joined: BTreeMap<&'a str, BTreeMap<usize, Range<u64>>>,
}

impl<'a> Axes<'a> {
    pub fn of(
        pieces: &'a [Piece],
        variables: &BTreeMap<&'a str, Vec<Part<'a>>>,
        tasks: Parallel,
    ) -> Result<Self> {
        let is_numeric = |part: &&Part| {
            let data_type = part.variable.array().data_type();
            part.variable.is_index() && data_type.load(&data_type.default_element()).is_some()
        };
        let known = Mutex::new(HashSet::<Arc<[Label]>>::new());
        let read = |part: &Part<'a>| {
            let own = labels_of(part.variable)?;
            let mut known = known.lock().unwrap_or_else(PoisonError::into_inner);
            let labels = known.get(&own[..]).cloned().unwrap_or_else(|| own.into());
            known.insert(labels.clone());
            Ok::<_, Error>((*part, labels))
        };
        let mut coordinates = BTreeMap::<&str, Labelled>::new();
        for found in tasks.map(variables.values().flatten().filter(is_numeric), |_| 0, read)? {
            coordinates.entry(found.0.variable.name()).or_default().push(found);
        }
        let mut axes = Self { pieces, labels: BTreeMap::new(), joined: BTreeMap::new() };
        for (name, all) in coordinates {
            if all.iter().all(|(_, labels)| Arc::ptr_eq(labels, &all[0].1)) {
                axes.labels.insert(name, all[0].1.clone());
            } else {
                let labels = union(name, &all)?;
                axes.joined.insert(name, places(name, &all, &labels)?);
                axes.labels.insert(name, labels.into());
            }
        }
        axes.check_lengths(variables.values().flatten())?;
        Ok(axes)
    }

    fn check_lengths<'p>(&self, parts: impl Iterator<Item = &'p Part<'p>>) -> Result<()> {
        let mut seen = HashMap::new();
        for part in parts {
            for (name, length) in named_axes(part.variable) {
                let (other, problem) = match self.joined.get(name) {
                    Some(places) => match places.get(&part.nth) {
                        Some(place) if place.end - place.start == length => continue,
                        _ => (self.piece_at(name, 0), format!("one has no labels for {name:?}")),
                    },
                    None => match *seen.entry(name).or_insert((part.piece, length)) {
                        (_, first) if first == length => continue,
                        (other, first) => (
                            other,
                            format!(
                                "{name:?} has the lengths {first} and {length}, and no numbers \
                                 or times to order them by"
                            ),
                        ),
                    },
                };
                return Err(conflict(other, part.piece, problem));
            }
        }
        Ok(())
    }

    /// The numbers of the pieces, by their places and then by their variables. It fails if two
    /// that have the same variables overlap.
    pub fn order(&self, pieces: &[Piece]) -> Result<Vec<usize>> {
        let mut kinds = BTreeMap::<BTreeSet<&str>, Vec<usize>>::new();
        for (nth, piece) in pieces.iter().enumerate() {
            kinds.entry(piece.names()).or_default().push(nth);
        }
        let corner = |nth: &usize| {
            Vec::from_iter(self.joined.values().map(|places| Some(places.get(nth)?.start)))
        };
        for (names, members) in &mut kinds {
            for (name, places) in &self.joined {
                let mut own =
                    Vec::from_iter(members.iter().filter_map(|it| places.get_key_value(it)));
                own.sort_by_key(|(_, place)| place.start);
                let is_astride = |pair: &&[(&usize, &Range<u64>)]| {
                    pair[0].1 != pair[1].1 && pair[1].1.start < pair[0].1.end
                };
                if let Some(pair) = own.windows(2).find(is_astride) {
                    let problem = format!("they overlap along {name:?}");
                    return Err(conflict(&pieces[*pair[0].0], &pieces[*pair[1].0], problem));
                }
            }
            members.sort_by_cached_key(corner);
            let twins = members.windows(2).find(|pair| corner(&pair[0]) == corner(&pair[1]));
            if let Some(pair) = twins.filter(|_| !names.is_empty()) {
                let problem = "they overlap, since they have the same variables, and no dimension's \
                    coordinate of numbers or times tells them apart; such a coordinate has one axis, \
                    and the name of its dimension";
                return Err(conflict(&pieces[pair[0]], &pieces[pair[1]], problem));
            }
        }
        let mut order = Vec::from_iter(kinds.into_values().flatten());
        order.sort_by_cached_key(|nth| {
            Vec::from_iter(corner(nth).into_iter().map(|at| at.unwrap_or(0)))
        });
        Ok(order)
    }

    pub fn piece_count(&self) -> usize {
        self.pieces.len()
    }

    pub fn labels(&self, name: &str) -> Option<&[Label]> {
        self.labels.get(name).map(|labels| &labels[..])
    }

    pub fn has_labels(&self, name: &str) -> bool {
        self.labels.contains_key(name)
    }

    pub fn is_joined(&self, name: &str) -> bool {
        self.joined.contains_key(name)
    }

    pub fn lengths(&self) -> BTreeMap<String, u64> {
        self.joined.keys().map(|&name| (name.to_owned(), self.length(name))).collect()
    }

    /// These three are for a joined dimension.
    pub fn length(&self, name: &str) -> u64 {
        self.labels[name].len() as u64
    }

    pub fn place(&self, name: &str, part: Part) -> Range<u64> {
        self.joined[name][&part.nth].clone()
    }

    pub fn piece_at(&self, name: &str, position: u64) -> &'a Piece {
        let found = self.joined[name].iter().find(|(_, place)| place.contains(&position));
        &self.pieces[*found.expect("each label is from a piece").0]
    }
}

/// All values of a variable. It fails for a time that has no date.
pub(super) fn labels_of(variable: &Variable) -> Result<Vec<Label>> {
    let time = time_of(variable);
    let label = |number: Option<Number>| match (number, &time) {
        (None, _) => Ok(MISSING),
        (Some(number), None) => Ok(label_of(number)),
        (Some(number), Some(time)) => time.moment(number).ok_or_else(|| {
            let (place, shown) = (variable.array().location().to_string(), variable.text(number));
            Error::Invalid(format!("{place:?} holds {shown}, which is no date"))
        }),
    };
    variable.numbers_in_any_units(..)?.into_iter().map(label).collect()
}

/// The bits of the nearest float, in an order that sorts, and below them what an integer has beyond that.
fn label_of(number: Number) -> Label {
    // The sum makes -0 into 0.
    let nearest = number.to_f64() + 0.0;
    let bits = nearest.to_bits() as i64;
    let sorted = if bits < 0 { bits ^ i64::MAX } else { bits };
    let rest = if let Number::Int(exact) = number { exact - nearest as i128 } else { 0 };
    (i128::from(sorted) << 64) + rest
}

/// All labels, in the direction in which the pieces have theirs.
fn union(name: &str, all: &Labelled) -> Result<Vec<Label>> {
    let mut direction: Option<(&Piece, bool)> = None;
    for (part, labels) in all {
        let falls = labels.len() > 1 && labels[0] > labels[1];
        let stray =
            labels.windows(2).position(|it| if falls { it[0] <= it[1] } else { it[0] >= it[1] });
        let fault = match stray {
            _ if labels.is_empty() => Some("is empty".into()),
            _ if labels.contains(&MISSING) => Some("has a missing value".into()),
            Some(at) if labels[at] == labels[at + 1] => {
                Some(format!("repeats its label number {at}"))
            }
            at => {
                at.map(|at| format!("neither rises nor falls, but turns at its label number {at}"))
            }
        };
        if let Some(fault) = fault {
            let (other, _) = all.iter().find(|(_, other)| other != labels).unwrap_or(&all[0]);
            let problem = format!("{name:?} differs, and in the second it {fault}");
            return Err(conflict(other.piece, part.piece, problem));
        }
        if labels.len() > 1
            && let (other, theirs) = *direction.get_or_insert((part.piece, falls))
            && theirs != falls
        {
            let problem = format!("{name:?} rises in one and falls in the other");
            return Err(conflict(other, part.piece, problem));
        }
    }
    let mut seen = HashSet::new();
    let distinct = all.iter().filter(|(_, labels)| seen.insert(labels.as_ptr()));
    let mut labels = Vec::from_iter(distinct.flat_map(|(_, labels)| labels.iter().copied()));
    labels.sort_unstable();
    labels.dedup();
    if direction.is_some_and(|(_, falls)| falls) {
        labels.reverse();
    }
    Ok(labels)
}

/// It fails if a label of one piece lies between two of another.
fn places(name: &str, all: &Labelled, union: &[Label]) -> Result<BTreeMap<usize, Range<u64>>> {
    let falls = union.first() > union.last();
    let place = |(part, own): &(Part, Arc<[Label]>)| {
        let start = union.partition_point(|&it| if falls { it > own[0] } else { it < own[0] });
        let mut pairs = union[start..].iter().zip(own.iter());
        let Some((stray, _)) = pairs.find(|(expected, found)| expected != found) else {
            return Ok((part.nth, start as u64..(start + own.len()) as u64));
        };
        let (other, _) = all.iter().find(|(_, labels)| labels.contains(stray)).unwrap_or(&all[0]);
        let problem =
            format!("their {name:?} disagree: a label of the second lies between two of the first");
        Err(conflict(part.piece, other.piece, problem))
    };
    all.iter().map(place).collect()
}
