//! The ResourceManager's profile table.

use std::collections::BTreeMap;

use heddle_crds::Profile;
use heddle_protocol::placement::{Amounts, MEMORY, VCORES};
use serde::Serialize;

use crate::catalog::Catalog;
use crate::quantity;

/// The RM does not start without a profile of this name.
pub const DEFAULT_PROFILE: &str = "default";

/// Profiles by name, each as amounts by YARN resource name.
///
/// They are bare numbers: the RM drops the unit of `memory-mb`, and would read `2Gi` as 2 MB.
pub type ProfileTable = BTreeMap<String, Amounts>;

impl Catalog {
    /// Each profile that a policy defines, with the policy that wins it.
    pub fn winning_profiles(&self) -> BTreeMap<&str, (&str, &Profile)> {
        let losers_first = self.policies_by_precedence().into_iter().rev();
        losers_first
            .flat_map(|(policy, spec)| spec.profiles.iter().map(move |(name, size)| (name.as_str(), (policy, size))))
            .collect()
    }

    /// The profiles that policies define. They take the place of a site's own profiles of the same name.
    pub fn defined_profiles(&self) -> ProfileTable {
        let convert = |profile: &Profile| {
            let mut amounts = size(quantity::mebibytes(&profile.memory.0).ok()?, profile.vcores.into());
            amounts.extend(profile.resources.iter().map(|(resource, count)| (resource.clone(), u64::from(*count))));
            Some(amounts)
        };
        self.winning_profiles()
            .into_iter()
            .filter_map(|(name, (_, size))| Some((name.into(), convert(size)?)))
            .collect()
    }

    /// The defined profiles, and Heddle's `default` if they have none.
    pub fn profile_table(&self) -> ProfileTable {
        let mut table = self.defined_profiles();
        table.entry(DEFAULT_PROFILE.into()).or_insert_with(default_profile);
        table
    }
}

/// YARN's default minimum allocation.
pub fn default_profile() -> Amounts {
    size(1024, 1)
}

fn size(mebibytes: u64, vcores: u64) -> Amounts {
    Amounts::from([(MEMORY.into(), mebibytes), (VCORES.into(), vcores)])
}

/// The text of `resource-profiles.json`, with one profile to a line so that a diff reads well.
pub fn to_json(table: &BTreeMap<String, impl Serialize>) -> String {
    let line = |(name, amounts)| format!("  {}: {}", serde_json::json!(name), serde_json::json!(amounts));
    format!("{{\n{}\n}}\n", table.iter().map(line).collect::<Vec<_>>().join(",\n"))
}
