//! Strings, and other values of any length, which lie in heaps.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use hdf5_reader::StringPadding;
use hdf5_reader::global_heap::GlobalHeapCollection;
use hdf5_reader::io::Cursor;

use super::{Format, Hdf5};
use crate::fault::{Parsed, damaged};
use crate::reader::Reader;

/// How the elements of a variable of strings are stored.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Text {
    pub(super) format: Format,
    /// `None` if an element refers to a heap.
    pub(super) padding: Option<StringPadding>,
}

pub(crate) struct Strings<'a> {
    heaps: Heaps<'a>,
    padding: Option<StringPadding>,
}

impl Text {
    pub fn strings<'a>(&self, reader: &'a Reader) -> Strings<'a> {
        Strings { heaps: Heaps::new(self.format.on(reader)), padding: self.padding }
    }
}

impl Strings<'_> {
    pub fn get<'s>(&'s mut self, element: &'s [u8]) -> Parsed<&'s [u8]> {
        Ok(match self.padding {
            Some(padding) => unpadded(element, padding),
            None => unpadded(self.heaps.get(element, 1)?, StringPadding::NullTerminate),
        })
    }
}

pub(super) fn unpadded(text: &[u8], padding: StringPadding) -> &[u8] {
    let end = match padding {
        StringPadding::NullTerminate => text.iter().position(|&byte| byte == 0),
        StringPadding::NullPad => Some(zarr_array::meta::trim_nuls(text).len()),
        StringPadding::SpacePad => {
            Some(text.iter().rposition(|byte| !b" \0".contains(byte)).map_or(0, |last| last + 1))
        }
    };
    &text[..end.unwrap_or(text.len())]
}

/// The global heaps that have been read, by their addresses.
pub(super) struct Heaps<'a> {
    pub file: Hdf5<'a>,
    read: HashMap<u64, HashMap<u32, Vec<u8>>>,
}

impl<'a> Heaps<'a> {
    pub fn new(file: Hdf5<'a>) -> Self {
        Self { file, read: HashMap::new() }
    }

    /// The items that `reference` stands for, each of `item_size` bytes.
    pub fn get(&mut self, reference: &[u8], item_size: usize) -> Parsed<&[u8]> {
        let Hdf5 { ref storage, offset_size, length_size } = self.file;
        let mut cursor = Cursor::new(reference);
        let len = (cursor.read_u32_le()? as usize).saturating_mul(item_size);
        let (address, index) = (cursor.read_offset(offset_size)?, cursor.read_u32_le()?);
        if len == 0 {
            return Ok(&[]);
        }
        let heap = match self.read.entry(address) {
            Entry::Occupied(heap) => heap.into_mut(),
            Entry::Vacant(place) => {
                let heap = GlobalHeapCollection::parse_at_storage(
                    storage,
                    address,
                    offset_size,
                    length_size,
                )?;
                place
                    .insert(heap.objects.into_iter().map(|it| (it.index.into(), it.data)).collect())
            }
        };
        let object = heap.get(&index).filter(|object| object.len() == len);
        let object = object.ok_or_else(|| damaged("a value is missing from its heap"))?;
        storage.reader.count(len as u64).map(|()| &object[..])
    }
}
