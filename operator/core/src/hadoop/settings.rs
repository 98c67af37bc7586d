//! A change that Heddle needs in a Hadoop configuration, and the changes that every role needs.

use crate::catalog::Catalog;

pub const CORE_SITE: &str = "core-site.xml";
pub const YARN_SITE: &str = "yarn-site.xml";
pub const RESOURCE_TYPES: &str = "resource-types.xml";
pub const NODE_RESOURCES: &str = "node-resources.xml";
pub const CAPACITY_SCHEDULER: &str = "capacity-scheduler.xml";
pub const PROFILES: &str = "resource-profiles.json";

pub const RESOURCE_TYPES_KEY: &str = "yarn.resource-types";
pub const MANAGED_RESOURCES_KEY: &str = "heddle.resources";
pub(super) const REVISION_KEY: &str = "heddle.revision";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Setting {
    /// Where the key belongs. A site that has it in a file that Hadoop reads later gets the change there too.
    pub file: &'static str,
    pub key: String,
    pub change: Change,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    /// Heddle does not work with another value. An empty one unsets the key.
    Set(String),
    /// Used only if the site has no value of its own.
    Suggest(String),
    /// Entries for the end of a comma-separated list, unless it has them.
    Append(Vec<String>),
    /// Entries for the start of a comma-separated list, unless it has them.
    Prepend(Vec<String>),
    /// Entries that a comma-separated list must lose.
    Remove(Vec<String>),
}

impl Setting {
    /// A change to yarn-site.xml.
    pub fn new(key: impl Into<String>, change: Change) -> Self {
        Self { file: YARN_SITE, key: key.into(), change }
    }

    pub fn set(key: impl Into<String>, value: impl Into<String>) -> Self {
        Self::new(key, Change::Set(value.into()))
    }

    pub fn suggest(key: impl Into<String>, value: impl Into<String>) -> Self {
        Self::new(key, Change::Suggest(value.into()))
    }

    pub fn append(key: impl Into<String>, entries: impl IntoIterator<Item: Into<String>>) -> Self {
        Self::new(key, Change::Append(entries.into_iter().map(Into::into).collect()))
    }

    pub fn prepend(key: impl Into<String>, entries: impl IntoIterator<Item: Into<String>>) -> Self {
        Self::new(key, Change::Prepend(entries.into_iter().map(Into::into).collect()))
    }

    pub fn remove(key: impl Into<String>, entries: impl IntoIterator<Item: Into<String>>) -> Self {
        Self::new(key, Change::Remove(entries.into_iter().map(Into::into).collect()))
    }

    pub fn in_file(self, file: &'static str) -> Self {
        Self { file, ..self }
    }
}

impl Change {
    /// The value that must take the place of `current`, or `None` if that will do.
    ///
    /// `written` is `current` before its variables were expanded. A list that grows keeps them as variables.
    pub fn applied_to(&self, current: Option<&str>, written: &str) -> Option<String> {
        let listed: Vec<_> = entries(current.unwrap_or_default()).collect();
        match self {
            // As in `Configuration.getBoolean`.
            Self::Set(value) if value == "true" && current.is_some_and(|own| own.eq_ignore_ascii_case(value)) => None,
            Self::Set(value) => (current.unwrap_or_default() != value).then(|| value.clone()),
            Self::Suggest(value) => current.is_none().then(|| value.clone()),
            Self::Append(wanted) | Self::Prepend(wanted) => {
                let missing: Vec<_> =
                    wanted.iter().map(String::as_str).filter(|entry| !listed.contains(entry)).collect();
                let own: Vec<_> = entries(written).collect();
                let parts = if matches!(self, Self::Append(_)) { [&own[..], &missing] } else { [&missing[..], &own] };
                (!missing.is_empty()).then(|| parts.concat().join(","))
            }
            Self::Remove(unwanted) => {
                let kept: Vec<_> = listed.iter().copied().filter(|has| !unwanted.iter().any(|e| e == has)).collect();
                (kept != listed).then(|| kept.join(","))
            }
        }
    }
}

/// The entries of a comma-separated value.
pub fn entries(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|entry| !entry.is_empty())
}

/// A process that does not know a resource type drops it from every message, so clients need the types too.
pub fn for_every_role(catalog: &Catalog) -> Vec<Setting> {
    vec![
        Setting::append(RESOURCE_TYPES_KEY, &catalog.resources).in_file(RESOURCE_TYPES),
        Setting::set(REVISION_KEY, catalog.revision()),
        Setting::set(MANAGED_RESOURCES_KEY, catalog.resources.iter().cloned().collect::<Vec<_>>().join(",")),
    ]
}
