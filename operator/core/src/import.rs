//! An existing Hadoop configuration as custom resources.
//!
//! Only resource names, class names and numbers are taken from the site, so no secret can come along.

mod devices;
mod profiles;
mod warning;

use std::collections::{BTreeMap, BTreeSet};

use heddle_crds::{DevicePluginSpec, PlacementPolicySpec};
use serde_json::{Value, json};

pub use self::warning::{Concern, Warning};
use crate::admission::{self, Objects};
use crate::catalog::Catalog;
use crate::hadoop::resourcemanager::Scheduler;
use crate::hadoop::settings::{CAPACITY_SCHEDULER, NODE_RESOURCES, RESOURCE_TYPES_KEY, entries};
use crate::hadoop::site::{MAX_LISTED, Site};
use crate::hadoop::{Host, SiteError, scheduler};
use crate::manifest::API_VERSION;
use crate::resource_name::ResourceName;
use crate::validation::{self, Kind};

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The resource that each device plugin class registers, which only running the class would tell.
    pub class_resources: BTreeMap<String, String>,
    pub node_selector: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Imported {
    pub plugins: BTreeMap<String, DevicePluginSpec>,
    pub policies: BTreeMap<String, PlacementPolicySpec>,
    pub warnings: Vec<Warning>,
    /// What has no place in the custom resources.
    pub left_out: Vec<String>,
}

pub fn import(host: &dyn Host, options: &Options) -> Result<Imported, SiteError> {
    let site = Site::load(host, &[NODE_RESOURCES, CAPACITY_SCHEDULER])?;
    let mut imported = Imported::default();
    let declared = imported.declared_types(&site);
    let mut objects = Objects::default();
    for (resource, discovery) in devices::find(&site, &declared, options, &mut imported) {
        let name = object_name(&resource, &objects);
        let spec = json!({"resourceName": resource, "nodeSelector": options.node_selector, "discovery": discovery});
        objects.plugins.insert(name.clone(), validation::read_spec(Kind::DevicePlugin, &name, spec));
    }
    let admission = admission::admit(&Catalog::default(), &objects);
    for refusal in admission.plugins.values().filter_map(|verdict| verdict.refusal.as_ref()) {
        if let Some(fault) = refusal.faults.0.iter().find(|fault| fault.field.starts_with("spec.nodeSelector")) {
            return Err(SiteError::Unfit(format!("--node-selector: {}", fault.problem)));
        }
        imported.left_out.push(refusal.to_string());
    }
    imported.plugins = admission.catalog.plugins;
    profiles::carry_over(&site, &admission.catalog.resources, &mut imported);

    let has_capacity_file = site.files().iter().any(|file| file.name == CAPACITY_SCHEDULER && file.original.is_some());
    match scheduler::in_use(&site) {
        Ok(Scheduler::Capacity)
            if has_capacity_file && !declared.is_empty() && scheduler::counts_only_memory(&site) =>
        {
            imported.warn(
                Concern::DoesNotStart,
                "the Capacity scheduler does not start with custom resource types and the DefaultResourceCalculator",
            );
        }
        Ok(_) => {}
        Err(unfit) => imported.warn(Concern::Misleading, unfit),
    }
    let found_anything = !imported.policies.is_empty() || !imported.left_out.is_empty();
    if site.files().iter().all(|file| file.original.is_none()) && !found_anything {
        return Err(SiteError::Unfit("has none of Hadoop's files, such as yarn-site.xml or resource-types.xml".into()));
    }
    Ok(imported)
}

impl Imported {
    /// The objects, ready for `kubectl apply`.
    pub fn manifests(&self) -> Vec<Value> {
        let object = |kind: Kind, name: &str, spec: Value| {
            let kind = format!("{kind:?}");
            json!({"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec})
        };
        let plugins = self.plugins.iter().map(|(name, spec)| object(Kind::DevicePlugin, name, json!(spec)));
        plugins
            .chain(self.policies.iter().map(|(name, spec)| object(Kind::PlacementPolicy, name, json!(spec))))
            .collect()
    }

    fn warn(&mut self, concern: Concern, fact: impl ToString) {
        self.warnings.push(Warning { concern, fact: fact.to_string(), outcome: None });
    }

    fn warn_of_outcome(&mut self, concern: Concern, fact: String, outcome: &str) {
        self.warnings.push(Warning { concern, fact, outcome: Some(outcome.into()) });
    }

    fn declared_types(&mut self, site: &Site<'_>) -> BTreeSet<String> {
        let mut declared = BTreeSet::new();
        for name in site.list(RESOURCE_TYPES_KEY) {
            let fault = match name.parse::<ResourceName>() {
                Err(illegal) => illegal.to_string(),
                Ok(_) if declared.insert(name.clone()) => continue,
                Ok(_) => format!("it lists {name} twice"),
            };
            self.warn(Concern::DoesNotStart, format!("{RESOURCE_TYPES_KEY} stops every daemon from starting: {fault}"));
        }
        let in_force = BTreeSet::from_iter(site.list(RESOURCE_TYPES_KEY));
        let written = site.all_values(RESOURCE_TYPES_KEY).flat_map(entries);
        for name in written.filter(|name| !name.contains("${") && !in_force.contains(*name)).take(MAX_LISTED) {
            self.warn(
                Concern::UndeclaredType,
                format!("YARN does not know {name}: another {RESOURCE_TYPES_KEY} replaces the list that has it"),
            );
        }
        declared
    }
}

/// `yarn-io-gpu` for `yarn.io/gpu`.
fn object_name(resource: &str, taken: &Objects) -> String {
    let plain = resource.to_ascii_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let name = plain[plain.len().saturating_sub(56)..].trim_matches('-');
    let numbered = (taken.plugins.len()..).map(|number| format!("{name}-{number}"));
    let mut names = std::iter::once(name.to_owned()).chain(numbered);
    names.find(|name| !taken.plugins.contains_key(name)).unwrap_or_default()
}
