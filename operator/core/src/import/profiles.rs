//! A site's resource profiles as PlacementPolicies.

use std::collections::{BTreeMap, BTreeSet};

use heddle_crds::limits::MAX_PROFILES;
use heddle_crds::{PlacementPolicySpec, Profile};
use heddle_protocol::placement::{MEMORY, VCORES};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use serde_json::{Map, Value};

use super::{Concern, Imported};
use crate::hadoop::resourcemanager::{PROFILES_ENABLED, PROFILES_FILE};
use crate::hadoop::settings::PROFILES;
use crate::hadoop::site::Site;
use crate::hadoop::site_profiles::{self, SiteProfiles};
use crate::profiles::DEFAULT_PROFILE;
use crate::validation;

const POLICY: &str = "imported-profiles";

pub(super) fn carry_over(site: &Site<'_>, resources: &BTreeSet<String>, imported: &mut Imported) {
    let (file, enabled) = (site.get(PROFILES_FILE).unwrap_or_else(|| PROFILES.into()), site.is_true(PROFILES_ENABLED));
    let SiteProfiles { file, table } = match site_profiles::read_file(site.host, file.clone()) {
        Ok(Some(profiles)) => profiles,
        Ok(None) if enabled => {
            return imported
                .warn(Concern::DoesNotStart, format!("the ResourceManager does not start: there is no {file}"));
        }
        Ok(None) => return,
        Err(error) => return imported.left_out.push(format!("all profiles, which YARN cannot load either: {error}")),
    };
    if !enabled {
        imported.warn(
            Concern::Misleading,
            format!("YARN has not been reading {file}, because {PROFILES_ENABLED} is not true"),
        );
    } else if !table.contains_key(DEFAULT_PROFILE) {
        imported.warn(
            Concern::DoesNotStart,
            format!("the ResourceManager does not start: {file} has no profile called {DEFAULT_PROFILE}"),
        );
    }
    let mut carried = 0;
    for (name, amounts) in &table {
        let checked = convert(amounts, &format!("{file}: profile {name}"), imported).and_then(|profile| {
            let alone = PlacementPolicySpec { profiles: [(name.clone(), profile)].into(), ..Default::default() };
            validation::check_policy(POLICY, &alone, resources).map_err(|refusal| refusal.faults.to_string())?;
            Ok(alone.profiles)
        });
        match checked {
            Ok(profile) => {
                let policy = if carried < MAX_PROFILES {
                    POLICY.into()
                } else {
                    format!("{POLICY}-{}", carried / MAX_PROFILES + 1)
                };
                imported.policies.entry(policy).or_default().profiles.extend(profile);
                carried += 1;
            }
            Err(why) => imported.left_out.push(format!("profile {name}, which stays in {file}: {why}")),
        }
    }
}

/// The profile that YARN has been reading, which is not always the one that was meant.
fn convert(amounts: &Map<String, Value>, place: &str, imported: &mut Imported) -> Result<Profile, String> {
    let mut counts = BTreeMap::new();
    for (resource, amount) in amounts {
        let written = amount.as_str().map_or_else(|| amount.to_string(), Into::into);
        let (number, unit) = written.split_at(written.find(char::is_alphabetic).unwrap_or(written.len()));
        let count: u32 = number.parse().map_err(|_| format!("{resource} is {amount}, which is not a whole number"))?;
        let misread = |units| format!("{place}: YARN drops the unit, and reads \"{written}\" as {count} {units}");
        match resource.as_str() {
            _ if unit.is_empty() => {}
            MEMORY => imported.warn_of_outcome(Concern::Misleading, misread("MB"), &format!("so it stays {count}Mi")),
            VCORES => imported.warn(Concern::Misleading, misread("vcores")),
            _ => return Err(format!("{resource} is {amount}, which is not a number of devices")),
        }
        counts.insert(resource.clone(), count);
    }
    let memory = match counts.remove(MEMORY).unwrap_or_default() {
        mebibytes if mebibytes % 1024 == 0 => format!("{}Gi", mebibytes / 1024),
        mebibytes => format!("{mebibytes}Mi"),
    };
    Ok(Profile { memory: Quantity(memory), vcores: counts.remove(VCORES).unwrap_or_default(), resources: counts })
}
