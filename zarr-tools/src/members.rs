//! What the jobs ask of the nodes that [`members`] finds.

use zarr_array::meta::OddPart;
use zarr_array::raw::{Documents, Member, members};
use zarr_array::{Error, Location, Monitor, Node, Result};

use crate::size_of;

/// The members as they are stored now, since consolidated metadata may be out of date.
pub(crate) fn live_members(root: &Location) -> Result<Vec<Member>> {
    members(root.clone().with_options(|options| options.use_consolidated = Some(false)))
}

/// Makes the values of the arrays among `members` the job's work.
pub(crate) fn expect_arrays<'a>(progress: &Monitor, members: impl IntoIterator<Item = &'a Member>) {
    members.into_iter().filter_map(Member::array).for_each(|array| progress.expect(size_of(array)));
}

pub(crate) fn is_odd_in(member: &Member, part: OddPart) -> bool {
    member.node.iter().flat_map(Node::oddities).any(|oddity| oddity.part == part)
}

pub(crate) fn can_be_consolidated(member: &Member) -> bool {
    let parses = |documents: &Documents| {
        documents.parse_whole(&member.location).is_ok() && documents.parse_v2_attributes().is_ok()
    };
    member.documents.as_ref().is_some_and(parses)
        && !is_odd_in(member, OddPart::Attributes)
        && !is_odd_in(member, OddPart::Consolidated)
}

/// Fails unless the node opens, or is sound and needs something that we lack.
pub(crate) fn sound(member: Member) -> Result<Member> {
    let is_foreign = matches!(member.node, Err(Error::Metadata { .. } | Error::Codecs { .. }))
        && member.documents.as_ref().is_some_and(|all| all.parse(&member.location).is_ok());
    match member.node {
        Err(error) if !is_foreign => Err(error),
        _ => Ok(member),
    }
}
