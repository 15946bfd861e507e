//! Lists a bucket, without the empty objects by which some tools mark folders.
//!
//! The consoles and s3fs name a marker `folder/`, which a client lists as `folder`. Some tools
//! name it `folder`, and Hadoop names it `folder_$folder$`.

use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::path::Path;
use object_store::{Error as Refusal, ObjectMeta, ObjectStoreExt};

use super::BucketStore;
use super::clients::Client;
use super::refusal::failure;
use crate::{Listing, Result};

const CHECKS_AT_ONCE: usize = 32;

fn is_hadoop_marker(object: &ObjectMeta) -> bool {
    object.size == 0 && object.location.as_ref().ends_with("_$folder$")
}

impl BucketStore {
    pub(super) async fn list_folder(self, folder: String) -> Result<Listing> {
        let inside = &self.path(&folder)?;
        let list = |client: Client| async move { client.list_with_delimiter(Some(inside)).await };
        let found = self.clients.request(0, list).await;
        let found = found.map_err(|refusal| failure("list", &folder, &refusal))?;

        let name = |path: &Path| path.filename().filter(|_| path != inside).map(str::to_owned);
        let folders = found.common_prefixes.iter().filter_map(name).collect();
        let objects = found.objects.iter().filter(|object| !is_hadoop_marker(object));
        let objects = objects.filter_map(|object| Some((name(&object.location)?, object.size)));
        let Listing { mut objects, folders, locked } =
            Listing { objects: objects.collect(), folders, locked: Vec::new() }.sorted();
        objects.retain(|(name, size)| *size > 0 || folders.binary_search(name).is_err());
        Ok(Listing { objects, folders, locked })
    }

    pub(super) async fn list_all(self, folder: String) -> Result<Vec<(String, u64)>> {
        let inside = &self.path(&folder)?;
        let found = self.clients.request(0, |client| objects_under(client, inside)).await;
        let found = found.map_err(|refusal| failure("list", &folder, &refusal))?;
        let relative = |path: &Path| {
            let key = path.as_ref().strip_prefix(&self.prefix).unwrap_or(path.as_ref());
            key.trim_start_matches('/').to_owned()
        };
        Ok(found.iter().map(|object| (relative(&object.location), object.size)).collect())
    }
}

async fn objects_under(client: Client, folder: &Path) -> object_store::Result<Vec<ObjectMeta>> {
    let mut found: Vec<ObjectMeta> = client.list(Some(folder)).try_collect().await?;
    found.retain(|object| object.location != *folder && !is_hadoop_marker(object));
    found.sort_by(|one, other| one.location.cmp(&other.location));

    let unsure: Vec<Path> = found
        .iter()
        .filter(|object| object.size == 0 && !has_members(&found, &object.location))
        .map(|object| object.location.clone())
        .collect();
    let checks = stream::iter(unsure).map(|path| if_empty_object(client.clone(), path));
    let empty: Vec<_> = checks.buffer_unordered(CHECKS_AT_ONCE).try_collect().await?;
    found.retain(|object| object.size > 0);
    found.extend(empty.into_iter().flatten());
    found.sort_by(|one, other| one.location.cmp(&other.location));
    found.dedup_by(|one, other| one.location == other.location);
    Ok(found)
}

fn has_members(sorted: &[ObjectMeta], folder: &Path) -> bool {
    let prefix = format!("{folder}/");
    let first = sorted.partition_point(|object| object.location.as_ref() < prefix.as_str());
    sorted.get(first).is_some_and(|object| object.location.as_ref().starts_with(&prefix))
}

/// Tells an empty object from the marker of an empty folder, which is not found without its `/`.
async fn if_empty_object(client: Client, path: Path) -> object_store::Result<Option<ObjectMeta>> {
    match client.head(&path).await {
        Ok(object) => Ok(Some(object)),
        Err(Refusal::NotFound { .. }) => Ok(None),
        Err(refusal) => Err(refusal),
    }
}
