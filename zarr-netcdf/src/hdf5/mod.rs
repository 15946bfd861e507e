//! HDF5 files, read as netCDF-C reads them. `hdf5-reader` parses the messages, heaps and B-trees.

mod attributes;
mod checksums;
mod dataset;
mod dimensions;
mod filters;
mod header;
mod index;
mod links;
mod strings;
mod types;

use hdf5_reader::io::Cursor;
use hdf5_reader::superblock::Superblock;
use zarr_array::store::join;

use self::dataset::Dataset;
use self::dimensions::Dimensions;
use self::header::{DATA_LAYOUT, DATATYPE, Header};
pub(crate) use self::index::{ChunkIndex, Entry};
pub(crate) use self::strings::Text;
use crate::fault::{Fault, Parsed, damaged, ensure, unsupported};
use crate::node::{Attribute, Details, Kind, Node, Nodes, add_member};
use crate::reader::{Addressed, Reader};

const SIGNATURE: &[u8] = b"\x89HDF\r\n\x1a\n";
const DEEPEST: usize = 64;

/// What the superblock says of all other structures.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Format {
    /// Where addresses count from.
    base: u64,
    offset_size: u8,
    length_size: u8,
}

impl Format {
    fn on<'a>(self, reader: &'a Reader) -> Hdf5<'a> {
        let Self { base, offset_size, length_size } = self;
        Hdf5 { storage: Addressed { reader, base }, offset_size, length_size }
    }
}

/// A file that is being parsed.
struct Hdf5<'a> {
    storage: Addressed<'a>,
    offset_size: u8,
    length_size: u8,
}

impl Hdf5<'_> {
    fn format(&self) -> Format {
        let Self { offset_size, length_size, .. } = *self;
        Format { base: self.storage.base, offset_size, length_size }
    }

    fn is_undefined(&self, address: u64) -> bool {
        Cursor::is_undefined_offset(address, self.offset_size)
    }
}

struct Group {
    path: String,
    attributes: Vec<Attribute>,
    members: Vec<(String, Member)>,
}

enum Member {
    Group(Group),
    Dataset(Box<Dataset>),
    /// A link that cannot be followed, or a header with a feature that we lack.
    Refused(Fault),
}

/// Where the superblock is, if this is an HDF5 file. A block of the user's may come before it.
pub(crate) fn find_superblock(reader: &Reader) -> Option<u64> {
    let places = std::iter::once(0).chain((9..63).map(|power| 1 << power));
    let mut signatures = places.map_while(|at| Some((at, reader.bytes(at, 8).ok()?)));
    signatures.find(|(_, found)| found == SIGNATURE).map(|(at, _)| at)
}

/// Whether a superblock is among the first bytes of a file.
pub(crate) fn is_within(start: &[u8]) -> bool {
    start.chunks(512).any(|block| block.starts_with(SIGNATURE))
}

pub(crate) fn read(reader: &Reader, base: u64) -> Parsed<Nodes> {
    let superblock = Superblock::parse_from_storage(&Addressed { reader, base })?;
    let Superblock { version, offset_size, length_size, .. } = superblock;
    ensure([offset_size, length_size].iter().all(|size| [2, 4, 8].contains(size)), "bad sizes")?;
    let file = Format { base, offset_size, length_size }.on(reader);
    if version < 2 && !file.is_undefined(superblock.driver_info_address) {
        return Err(unsupported("several files as one"));
    }
    ensure(superblock.eof_address <= reader.file.size(), "it is cut short")?;
    let is_open = version >= 3 && superblock.consistency_flags & 1 != 0;
    ensure(!is_open, "a program is writing to it, or ended without closing it")?;

    let address = superblock.root_object_header_address()?;
    let mut root = file.group(String::new(), &Header::read(&file, address)?, &mut vec![address])?;
    let dimensions = Dimensions::assign(&mut root);
    let mut nodes = Nodes::from([(String::new(), root.node(&dimensions))]);
    root.add_members(&dimensions, &mut nodes)?;
    Ok(nodes)
}

impl Hdf5<'_> {
    /// `above` has the addresses of the groups from the root down to this one.
    fn group(&self, path: String, header: &Header, above: &mut Vec<u64>) -> Parsed<Group> {
        let mut members = Vec::new();
        for link in links::read(self, header)? {
            let address = links::follow(self, &link, above[0], above[above.len() - 1]);
            let member = address.and_then(|at| self.member(join(&path, &link.name), at, above));
            let member = match member {
                Err(fault @ Fault::Unsupported(_)) => Some(Member::Refused(fault)),
                // A damaged header may be that of a dimension, on which other variables depend.
                other => other?,
            };
            members.extend(member.map(|member| (link.name, member)));
        }
        let (attributes, _) = attributes::shown(self, attributes::read(self, header)?, false)?;
        Ok(Group { path, attributes, members })
    }

    /// `None` for a named type.
    fn member(&self, path: String, address: u64, above: &mut Vec<u64>) -> Parsed<Option<Member>> {
        if above.contains(&address) || above.len() > DEEPEST {
            return Err(unsupported("a group that contains itself, or is nested over 64 deep"));
        }
        let header = Header::read(self, address)?;
        if links::is_group(&header) {
            above.push(address);
            let group = self.group(path, &header, above);
            above.pop();
            Ok(Some(Member::Group(group?)))
        } else if header.has(DATA_LAYOUT) || header.has(header::DATASPACE) {
            Ok(Some(Member::Dataset(Dataset::read(self, address, &header)?.into())))
        } else if header.has(DATATYPE) {
            Ok(None)
        } else {
            Err(damaged("an object is neither a group, a dataset nor a type"))
        }
    }
}

impl Group {
    fn node(&mut self, dimensions: &Dimensions) -> Node {
        let attributes = std::mem::take(&mut self.attributes);
        let unlimited = dimensions.unlimited_in(&self.path);
        Node { details: Details { attributes, unlimited, ..Details::default() }, kind: Kind::Group }
    }

    fn add_members(self, dimensions: &Dimensions, nodes: &mut Nodes) -> Parsed<()> {
        for (name, member) in self.members {
            match member {
                Member::Group(mut group) => {
                    add_member(nodes, &self.path, &name, group.node(dimensions))?;
                    group.add_members(dimensions, nodes)?;
                }
                Member::Dataset(dataset) if dataset.is_only_a_dimension => {}
                Member::Dataset(dataset) => {
                    // netCDF-C's name for a variable that has a dimension's name, but not its shape.
                    let name = name.strip_prefix("_nc4_non_coord_").unwrap_or(&name);
                    add_member(nodes, &self.path, name, dataset.into_node(dimensions))?;
                }
                Member::Refused(fault) => {
                    let node = Node { details: Details::default(), kind: Kind::Refused(fault) };
                    add_member(nodes, &self.path, &name, node)?;
                }
            }
        }
        Ok(())
    }
}
