//! Decides which chunks hold only the fill value, and so need not be stored.

use zarr_meta::DataType;

#[derive(Debug)]
pub(crate) struct Fill {
    pub element: Vec<u8>,
    rule: Rule,
}

#[derive(Debug)]
enum Rule {
    SameBytes,
    /// Elements are floats of this type, or pairs of them. Any NaN matches a NaN in the fill value.
    AnyNan(DataType),
    /// zarr-python finds a record with a NaN in it unequal to everything.
    Never,
}

impl Fill {
    pub fn new(data_type: &DataType, element: Vec<u8>) -> Self {
        let rule = match data_type {
            _ if !has_nan(data_type, &element) => Rule::SameBytes,
            DataType::Struct(_) => Rule::Never,
            _ => Rule::AnyNan(data_type.complex_part().unwrap_or(data_type.clone())),
        };
        Self { element, rule }
    }

    /// Whether a chunk of fixed-size elements can be left out.
    pub fn is_all_of(&self, chunk: &[u8]) -> bool {
        !matches!(self.rule, Rule::Never) && self.reads_as(chunk)
    }

    /// Whether all the elements count as the fill value.
    pub fn reads_as(&self, elements: &[u8]) -> bool {
        let size = self.element.len();
        // Equal to itself one element further on: a single vectorised comparison.
        if elements.starts_with(&self.element)
            && elements[size..] == elements[..elements.len() - size]
        {
            return true;
        }
        let Rule::AnyNan(part) = &self.rule else { return false };
        let width = part.word_size();
        let mut pairs = elements.chunks_exact(width).zip(self.element.chunks_exact(width).cycle());
        pairs.all(|(value, fill)| value == fill || (has_nan(part, value) && has_nan(part, fill)))
    }
}

fn has_nan(data_type: &DataType, mut element: &[u8]) -> bool {
    if let DataType::Struct(fields) = data_type {
        return fields.iter().any(|field| {
            has_nan(
                &field.data_type,
                element.split_off(..field.data_type.size().unwrap_or(0)).unwrap_or_default(),
            )
        });
    }
    match data_type.complex_part() {
        Some(part) => element.chunks(part.word_size()).any(|half| has_nan(&part, half)),
        None => data_type.load(element).is_some_and(|number| number.to_f64().is_nan()),
    }
}
