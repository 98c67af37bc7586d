//! The resource profiles that a site has of its own.

use std::collections::BTreeMap;

use heddle_crds::limits::RESERVED_PROFILES;
use heddle_protocol::json;
use heddle_protocol::placement::{MEMORY, VCORES};
use serde_json::{Map, Value};

use super::resourcemanager::{PROFILES_ENABLED, PROFILES_FILE};
use super::settings::{PROFILES, REVISION_KEY};
use super::site::Site;
use super::{Host, SiteError};

/// Names a file of only the site's profiles, which the live table starts from.
pub(super) const KEY: &str = "heddle.site-profiles-file";
pub(super) const FILE: &str = "site-resource-profiles.json";

pub struct SiteProfiles {
    pub file: String,
    /// Amounts as they were written, units included.
    pub table: BTreeMap<String, Map<String, Value>>,
}

/// The profiles that the site's RM loads, or `None` if it loads none.
pub fn read(site: &Site<'_>) -> Result<Option<SiteProfiles>, SiteError> {
    if !site.is_true(PROFILES_ENABLED) {
        return Ok(None);
    }
    let configured = || site.get(PROFILES_FILE).unwrap_or_else(|| PROFILES.into());
    let is_heddles_output = site.get(REVISION_KEY).is_some();
    let Some(file) = site.get(KEY).or_else(|| (!is_heddles_output).then(configured)) else { return Ok(None) };
    match read_file(site.host, file.clone())? {
        None if file != PROFILES => Err(SiteError::malformed(PROFILES_FILE, format!("{file} does not exist"))),
        found => Ok(found),
    }
}

/// The profiles in `file`, if it exists, as `ResourceProfilesManagerImpl` reads them.
pub fn read_file(host: &dyn Host, file: String) -> Result<Option<SiteProfiles>, SiteError> {
    let Some(text) = super::read_text(host, &file)? else { return Ok(None) };
    let entries: Map<_, _> = json::parse(text.as_bytes()).map_err(|error| SiteError::malformed(&file, error))?;
    let mut table = BTreeMap::new();
    for (name, entry) in entries {
        let refuse = |problem| Err(SiteError::malformed(&file, format!("profile {name:?} {problem}")));
        if name.is_empty() || RESERVED_PROFILES.contains(&name.as_str()) {
            return refuse("has a name that stops the ResourceManager from starting");
        }
        // The RM passes over any other entry, and sites keep licence text there.
        if let Value::Object(amounts) = entry {
            if !amounts.contains_key(MEMORY) || !amounts.contains_key(VCORES) {
                return refuse("needs both memory-mb and vcores");
            }
            table.insert(name, amounts);
        }
    }
    Ok(Some(SiteProfiles { file, table }))
}
