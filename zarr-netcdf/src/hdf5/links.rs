//! The members of a group.

use hdf5_reader::btree_v1::collect_btree_v1_leaves_storage;
use hdf5_reader::btree_v2::{BTreeV2Header, BTreeV2Record, collect_btree_v2_records_storage};
use hdf5_reader::fractal_heap::{FractalHeap, FractalHeapDirectBlockCache};
use hdf5_reader::io::Cursor;
use hdf5_reader::local_heap::LocalHeap;
use hdf5_reader::messages::link::{self, LinkMessage, LinkTarget};
use hdf5_reader::messages::link_info;
use hdf5_reader::messages::symbol_table_msg::{self, SymbolTableMessage};
use hdf5_reader::symbol_table::SymbolTableNode;

use super::Hdf5;
use super::header::{Header, LINK, LINK_INFO, SYMBOL_TABLE};
use crate::fault::{Parsed, damaged, ensure, unsupported};

/// HDF5 follows as many soft links in a row.
const MOST_LINKS: u32 = 16;

pub(super) fn is_group(header: &Header) -> bool {
    header.has(LINK_INFO) || header.has(SYMBOL_TABLE)
}

/// In the order in which they were made, if the group records that, and otherwise by name.
pub(super) fn read(file: &Hdf5, header: &Header) -> Parsed<Vec<LinkMessage>> {
    ensure(is_group(header), "an object is not a group")?;
    let mut links = match header.parse(file, SYMBOL_TABLE, symbol_table_msg::parse)? {
        Some(table) => in_symbol_table(file, &table)?,
        None => Vec::new(),
    };
    for message in header.all(LINK) {
        links.push(file.parse(&message.body(file)?, link::parse)?);
    }
    if let Some(info) = header.parse(file, LINK_INFO, link_info::parse)? {
        for (_, body) in file.in_heap(info.fractal_heap_address, info.btree_name_index_address)? {
            links.push(file.parse(&body, link::parse)?);
        }
    }
    links.sort_by(|a, b| (a.creation_order, &a.name).cmp(&(b.creation_order, &b.name)));
    Ok(links)
}

/// The address that a link of the group at `group` leads to.
pub(super) fn follow(file: &Hdf5, link: &LinkMessage, root: u64, group: u64) -> Parsed<u64> {
    follow_at_most(file, link, root, group, &mut { MOST_LINKS })
}

fn follow_at_most(
    file: &Hdf5,
    link: &LinkMessage,
    root: u64,
    group: u64,
    left: &mut u32,
) -> Parsed<u64> {
    let path = match &link.target {
        LinkTarget::Hard { address } => return Ok(*address),
        LinkTarget::External { .. } => return Err(unsupported("a link to another file")),
        LinkTarget::Soft { path } => path,
    };
    let dangling = || unsupported("a link that leads nowhere");
    *left = left.checked_sub(1).ok_or_else(dangling)?;
    let mut address = if path.starts_with('/') { root } else { group };
    for name in path.split('/').filter(|name| !["", "."].contains(name)) {
        let links = read(file, &Header::read(file, address)?)?;
        let link = links.iter().find(|link| link.name == name).ok_or_else(dangling)?;
        address = follow_at_most(file, link, root, address, left)?;
    }
    Ok(address)
}

/// The groups of HDF5 1.6, which h5py still writes.
fn in_symbol_table(file: &Hdf5, table: &SymbolTableMessage) -> Parsed<Vec<LinkMessage>> {
    let Hdf5 { ref storage, offset_size, length_size } = *file;
    let heap = LocalHeap::parse_at_storage(storage, table.heap_address, offset_size, length_size)?;
    let texts = storage.bytes(heap.data_segment_address, heap.data_segment_size)?;
    let text = |offset: u64| -> Parsed<String> {
        let text = Cursor::new(&texts).at_offset(offset)?.read_null_terminated_string()?;
        storage.reader.count(text.len() as u64).map(|()| text)
    };
    let root = table.btree_address;
    ensure(!file.is_undefined(root), "a group has no index")?;
    let leaves =
        collect_btree_v1_leaves_storage(storage, root, offset_size, length_size, None, &[], None)?;
    let mut links = Vec::new();
    for (_, address) in leaves {
        let count = Cursor::new(&storage.bytes(address.saturating_add(6), 2)?).read_u16_le()?;
        let node =
            storage.bytes(address, 8 + u64::from(count) * (2 * u64::from(offset_size) + 24))?;
        let node = SymbolTableNode::parse(&mut Cursor::new(&node), offset_size, length_size)?;
        for entry in node.entries {
            let target = match entry.cache_type {
                2 => LinkTarget::Soft {
                    path: text(Cursor::new(&entry.scratch).read_u32_le()?.into())?,
                },
                _ => LinkTarget::Hard { address: entry.object_header_address },
            };
            links.push(LinkMessage {
                name: text(entry.link_name_offset)?,
                target,
                creation_order: None,
            });
        }
    }
    Ok(links)
}

impl Hdf5<'_> {
    /// The messages of an object that has too many links or attributes for its header. Each comes
    /// with its place in the order of creation, if it is an attribute.
    pub(super) fn in_heap(&self, heap: u64, index: u64) -> Parsed<Vec<(u32, Vec<u8>)>> {
        if self.is_undefined(heap) {
            return Ok(Vec::new());
        }
        let Self { ref storage, offset_size, length_size } = *self;
        let heap = FractalHeap::parse_at_storage(storage, heap, offset_size, length_size)?;
        if heap.io_filters_len > 0 {
            return Err(unsupported("a compressed list of links"));
        }
        let index = BTreeV2Header::parse_at_storage(storage, index, offset_size, length_size)?;
        let records = collect_btree_v2_records_storage(
            storage,
            &index,
            offset_size,
            length_size,
            None,
            &[],
            None,
        )?;
        let cache = &mut FractalHeapDirectBlockCache::default();
        let message = |record| {
            let (order, id) = match record {
                BTreeV2Record::LinkNameHash { heap_id, .. } => (0, heap_id),
                BTreeV2Record::AttributeNameHash { flags, .. } if flags & 2 != 0 => {
                    return Err(unsupported("a table of shared messages"));
                }
                BTreeV2Record::AttributeNameHash { creation_order, heap_id, .. } => {
                    (creation_order, heap_id)
                }
                _ => return Err(damaged("an index of names holds something else")),
            };
            let body =
                heap.get_object_storage_cached(&id, storage, offset_size, length_size, cache)?;
            storage.reader.count(body.len() as u64).map(|()| (order, body))
        };
        records.into_iter().map(message).collect()
    }
}
