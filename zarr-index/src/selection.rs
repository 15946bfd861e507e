//! Selections as users write them.

use std::ops::{Range, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive};

use smallvec::SmallVec;

/// Builds a [`Selection`] with one [`Index`] for each axis.
///
/// ```
/// use zarr_index::s;
///
/// assert_eq!(s![10..20, .., -1], "10:20, :, -1".parse()?);
/// assert_eq!(s![..., ..;-1], "..., ::-1".parse()?);
/// assert_eq!(s![[3, 1, 2], 8..2;-2], "[3, 1, 2], 8:2:-2".parse()?);
/// # Ok::<(), zarr_index::Error>(())
/// ```
#[macro_export]
macro_rules! s {
    (@[$($done:expr,)*]) => {{
        // `5..1;-1` and `1..-1` mean what they do in NumPy.
        #[allow(clippy::reversed_empty_ranges)]
        let indices = [$($done),*];
        $crate::Selection::axes::<$crate::Index>(indices)
    }};
    (@[$($done:expr,)*] ... $(, $($rest:tt)*)?) => {
        $crate::s!(@[$($done,)* $crate::Index::Ellipsis,] $($($rest)*)?)
    };
    (@[$($done:expr,)*] $range:expr ; $step:expr $(, $($rest:tt)*)?) => {
        $crate::s!(@[$($done,)* $crate::Index::stepped($range, $step),] $($($rest)*)?)
    };
    (@[$($done:expr,)*] $index:expr $(, $($rest:tt)*)?) => {
        $crate::s!(@[$($done,)* $crate::Index::from($index),] $($($rest)*)?)
    };
    ($($indices:tt)*) => { $crate::s!(@[] $($indices)*) };
}

/// Any primitive integer that can serve as an index.
pub trait Integer: Copy {
    /// The same value in a type that holds both `u64::MAX` and negative indices.
    fn widen(self) -> i128;
}

/// What is selected along one axis. Negative positions count from the end.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Index {
    /// One position. The axis is left out of the result.
    At(i128),
    /// NumPy's `start:stop:step`. Bounds are clipped to the axis.
    #[allow(missing_docs)]
    Slice { start: Option<i128>, stop: Option<i128>, step: i128 },
    /// Rust's `start..=last`: as a slice, but `last` is included whichever way the step goes.
    #[allow(missing_docs)]
    Through { start: Option<i128>, last: i128, step: i128 },
    /// These positions, in this order, independent of the other axes.
    List(Vec<i128>),
    /// The positions that are `true`. It is as long as the axis.
    Mask(Vec<bool>),
    /// All of as many axes as the other indices leave.
    Ellipsis,
}

impl Index {
    /// A range with a step, which may be negative. Nothing else takes a step:
    ///
    /// ```compile_fail,E0277
    /// zarr_index::s![1;2];
    /// ```
    pub fn stepped(range: impl AxisRange, step: impl Integer) -> Self {
        range.with_step(step.widen())
    }
}

/// `..`, or any of Rust's ranges of [`Integer`]s.
pub trait AxisRange {
    /// Every `step`th position of the range.
    fn with_step(self, step: i128) -> Index;
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl Integer for $type {
            fn widen(self) -> i128 {
                self as i128
            }
        }
    )*};
}
integers!(i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, usize);

macro_rules! ranges {
    ($([$($generics:tt)*] $source:ty => |$range:pat_param, $step:ident| $index:expr;)*) => {$(
        impl<$($generics)*> AxisRange for $source {
            fn with_step(self, $step: i128) -> Index {
                let $range = self;
                $index
            }
        }

        impl<$($generics)*> From<$source> for Index {
            fn from(range: $source) -> Self {
                range.with_step(1)
            }
        }
    )*};
}

ranges! {
    [] RangeFull => |_, step| Index::Slice { start: None, stop: None, step };
    [T: Integer] Range<T> => |r, step|
        Index::Slice { start: Some(r.start.widen()), stop: Some(r.end.widen()), step };
    [T: Integer] RangeFrom<T> => |r, step| Index::Slice { start: Some(r.start.widen()), stop: None, step };
    [T: Integer] RangeTo<T> => |r, step| Index::Slice { start: None, stop: Some(r.end.widen()), step };
    [T: Integer] RangeInclusive<T> => |r, step|
        Index::Through { start: Some(r.start().widen()), last: r.end().widen(), step };
    [T: Integer] RangeToInclusive<T> => |r, step| Index::Through { start: None, last: r.end.widen(), step };
}

macro_rules! index_from {
    ($([$($generics:tt)*] $source:ty => |$value:pat_param| $index:expr;)*) => {$(
        impl<$($generics)*> From<$source> for Index {
            fn from($value: $source) -> Self {
                $index
            }
        }
    )*};
}

index_from! {
    [T: Integer] T => |at| Index::At(at.widen());
    [T: Integer] &[T] => |list| Index::List(list.iter().map(|at| at.widen()).collect());
    [T: Integer] Vec<T> => |list| list[..].into();
    [T: Integer] &Vec<T> => |list| list[..].into();
    [T: Integer, const N: usize] [T; N] => |list| list[..].into();
    [] Vec<bool> => |mask| Index::Mask(mask);
    [] &[bool] => |mask| mask.to_vec().into();
    [] &Vec<bool> => |mask| mask[..].into();
    [const N: usize] [bool; N] => |mask| mask[..].into();
}

/// Which elements of an array to read or write. Build one with [`s!`], with the constructors
/// here, or by parsing NumPy's syntax. `..` converts to the whole array.
///
/// ```
/// use zarr_grid::{ChunkGrid, Edges};
/// use zarr_index::{Selection, s};
///
/// let grid = ChunkGrid::from_edges(&[4, 25], &[Edges::Fixed(2), Edges::Fixed(10)])?;
/// assert_eq!(s![0, ..;2].resolve(&grid)?.shape(), [13]);
/// assert_eq!(s![0, -1].blocks().resolve(&grid)?.shape(), [2, 5]);
/// assert_eq!(Selection::points([[0, 1], [3, 24]]).resolve(&grid)?.shape(), [2]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Selection(pub(crate) Kind);

#[derive(Debug, Clone, PartialEq, Eq)]
#[allow(clippy::large_enum_variant, reason = "a box would cost an allocation for each call")]
pub(crate) enum Kind {
    Axes(SmallVec<[Index; 4]>),
    Blocks(Box<Selection>),
    /// `rank` is `None` if the points differ in length.
    Points {
        coordinates: Vec<i128>,
        count: usize,
        rank: Option<usize>,
    },
    Mask(Vec<bool>),
}

impl Selection {
    /// One index for each axis. Axes that are left over are selected whole.
    pub fn axes<I: Into<Index>>(indices: impl IntoIterator<Item = I>) -> Self {
        Self(Kind::Axes(indices.into_iter().map(Into::into).collect()))
    }

    /// Single elements by their coordinates. The result has one axis, in the order given.
    pub fn points<T: Integer>(points: impl IntoIterator<Item = impl AsRef<[T]>>) -> Self {
        let mut coordinates = Vec::new();
        let mut count = 0;
        let mut rank = None;
        for point in points {
            let point = point.as_ref();
            rank = (count == 0 || rank == Some(point.len())).then_some(point.len());
            coordinates.extend(point.iter().map(|at| at.widen()));
            count += 1;
        }
        Self(Kind::Points { coordinates, count, rank })
    }

    /// The elements that are `true` in a mask of the whole array, in C order.
    pub fn mask(mask: impl IntoIterator<Item = bool>) -> Self {
        Self(Kind::Mask(mask.into_iter().collect()))
    }

    /// Makes integers and ranges count stored chunks (or shards) in place of elements.
    /// The result keeps every axis.
    pub fn blocks(self) -> Self {
        Self(Kind::Blocks(Box::new(self)))
    }
}

impl From<RangeFull> for Selection {
    fn from(_: RangeFull) -> Self {
        Self(Kind::Axes(SmallVec::new()))
    }
}

impl From<&Selection> for Selection {
    fn from(selection: &Selection) -> Self {
        selection.clone()
    }
}
