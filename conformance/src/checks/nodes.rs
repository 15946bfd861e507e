//! Checks one node of a finished store.

use std::ops::Range;

use zarr_array::{DataType, Json};

use super::compare;
use crate::adapter::{expect_error, expect_success, fail};
use crate::json::{entries, field, numbers, text, to_base64};
use crate::{Adapter, Medium, Verdict};

/// A node that an adapter has open, and what zarr-python found there.
pub struct Visit<'a> {
    adapter: &'a mut dyn Adapter,
    facts: &'a Json,
}

impl<'a> Visit<'a> {
    pub fn open(
        adapter: &'a mut dyn Adapter,
        store: &str,
        path: &str,
        facts: &'a Json,
    ) -> Verdict<Self> {
        let request = [("op", "open".into()), ("store", store.into()), ("path", path.into())];
        expect_success(adapter, &Json::object(request))?;
        Ok(Self { adapter, facts })
    }

    pub fn check_all(mut self, medium: Medium) -> Verdict {
        compare::description(&self.ask("describe")?, field(self.facts, "description"))?;
        if text(self.expected("kind")) == "group" {
            return self.check_group(medium);
        }
        let Some(digest) = self.facts.get("sha256") else {
            let request = read_request(&self.whole());
            return expect_error(self.adapter, &request, "damaged");
        };
        let whole = self.read_whole(text(digest))?;
        self.check_middle(&whole)
    }

    pub fn read_whole(&mut self, digest: &str) -> Verdict<Vec<u8>> {
        let values = self.read(&self.whole())?;
        compare::digest("the whole array", &values, digest)?;
        Ok(values)
    }

    /// Reads the middle of each axis, which must agree with the values of the `whole` array.
    fn check_middle(&mut self, whole: &[u8]) -> Verdict {
        let shape = numbers(self.expected("shape"));
        let middle = Vec::from_iter(shape.iter().map(|&length| length / 3..length - length / 3));
        let data_type = DataType::from_v3(self.expected("data_type").clone()).expect("a data type");
        let expected = cut(whole, data_type.size(), &shape, &middle);
        let found = self.read(&middle)?;
        if found == expected {
            return Ok(());
        }
        compare::bytes(&format!("the box {middle:?}"), &found, &to_base64(&expected))
    }

    fn check_group(&mut self, medium: Medium) -> Verdict {
        if medium != Medium::Http {
            let members = self.ask_for("members")?;
            compare::json("members", &members, field(self.facts, "members"))?;
        }
        let Some(expected) = self.facts.get("consolidated") else { return Ok(()) };
        let copies = self.ask_for("consolidated")?;
        if let Some((path, _)) = entries(&copies).find(|(path, _)| expected.get(path).is_none()) {
            return fail(format!("{path:?} is consolidated, and should not be"));
        }
        for (path, description) in entries(expected) {
            let Some(copy) = copies.get(path) else {
                return fail(format!("{path:?} is not consolidated"));
            };
            compare::description(copy, description)
                .map_err(|miss| miss.within(format!("consolidated {path:?}")))?;
        }
        Ok(())
    }

    fn expected(&self, key: &str) -> &'a Json {
        field(field(self.facts, "description"), key)
    }

    fn whole(&self) -> Vec<Range<u64>> {
        numbers(self.expected("shape")).into_iter().map(|length| 0..length).collect()
    }

    fn ask(&mut self, verb: &str) -> Verdict<Json> {
        expect_success(self.adapter, &Json::object([("op", verb.into())]))
    }

    /// The object that the reply holds under the request's own name.
    fn ask_for(&mut self, verb: &str) -> Verdict<Json> {
        match self.ask(verb)?.get(verb) {
            Some(object @ Json::Object(_)) => Ok(object.clone()),
            _ => fail(format!("the reply has no object {verb:?}")),
        }
    }

    fn read(&mut self, ranges: &[Range<u64>]) -> Verdict<Vec<u8>> {
        let reply = expect_success(self.adapter, &read_request(ranges))?;
        compare::values_of(&reply, &ranges.iter().map(|range| range.end - range.start).collect())
    }
}

fn read_request(ranges: &[Range<u64>]) -> Json {
    let mut slices = Vec::from_iter(ranges.iter().map(|at| format!("{}:{}", at.start, at.end)));
    slices.push("...".to_owned());
    let axes = ranges.iter().map(|range| {
        let count = range.end - range.start;
        Json::object([("start", range.start.into()), ("step", 1.into()), ("count", count.into())])
    });
    let selection = slices.join(", ");
    Json::object([("op", "read".into()), ("selection", selection.into()), ("axes", axes.collect())])
}

/// The elements within `ranges` of an array in C order. With no `size`, each starts with its length.
fn cut(whole: &[u8], size: Option<usize>, shape: &[u64], ranges: &[Range<u64>]) -> Vec<u8> {
    let starts = if size.is_none() { element_starts(whole) } else { Vec::new() };
    let offset = |element: u64| match size {
        Some(size) => element as usize * size,
        None => starts[element as usize],
    };
    // Each axis narrows the runs of elements that the axes before it have left.
    let mut runs = vec![Range { start: 0, end: shape.iter().product() }];
    for (axis, range) in ranges.iter().enumerate() {
        let stride: u64 = shape[axis + 1..].iter().product();
        let row_length = (shape[axis] * stride).max(1) as usize;
        let rows = runs.into_iter().flat_map(|run| run.step_by(row_length));
        runs = rows.map(|row| row + range.start * stride..row + range.end * stride).collect();
    }
    Vec::from_iter(runs.iter().map(|run| &whole[offset(run.start)..offset(run.end)])).concat()
}

/// Where each variable-length element starts, and where the last one ends.
fn element_starts(bytes: &[u8]) -> Vec<usize> {
    let next = |&start: &usize| {
        let length = u32::from_le_bytes(*bytes[start..].first_chunk()?);
        Some(start + 4 + length as usize)
    };
    std::iter::successors(Some(0), next).collect()
}
