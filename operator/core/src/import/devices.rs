//! How a site's NodeManager comes by each resource, as the `discovery` of a DevicePlugin.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{Concern, Imported, Options};
use crate::hadoop::nodemanager::{
    DEVICE_CLASSES, EXECUTOR, FRAMEWORK_ENABLED, NATIVE_FPGA, NATIVE_GPU, NATIVE_PLUGINS, STATIC_COUNT_PREFIX,
    STOCK_DEFAULT_EXECUTOR, bundled_resource,
};
use crate::hadoop::settings::{RESOURCE_TYPES_KEY, entries};
use crate::hadoop::site::Site;
use crate::hadoop::{executor_cfg, read_text};

const PLUGGABLE_GPU: &str = "nvidia.com/gpu";
/// The native plugins' keys that decide which devices there are. Every other is left out.
const CARRIED_KEYS: [&str; 3] = ["gpu.allowed-gpu-devices", "fpga.allowed-fpga-devices", "fpga.available-devices"];
/// `UnitsConversionUtil.KNOWN_UNITS`, besides the empty one.
const UNITS: [&str; 14] = ["p", "n", "u", "m", "k", "M", "G", "T", "P", "Ki", "Mi", "Gi", "Ti", "Pi"];

struct Finder<'a> {
    site: &'a Site<'a>,
    /// The text of container-executor.cfg, if it could be read.
    cfg: Option<String>,
    found: BTreeMap<String, Value>,
    /// Resources that a plugin of YARN's may serve, and that must not be taken from it on a guess.
    left_to_yarn: BTreeSet<String>,
    imported: &'a mut Imported,
}

/// The discovery settings for each resource that Heddle can manage.
pub(super) fn find(
    site: &Site<'_>,
    declared: &BTreeSet<String>,
    options: &Options,
    imported: &mut Imported,
) -> BTreeMap<String, Value> {
    let cfg = read_text(site.host, executor_cfg::FILE).unwrap_or_else(|error| {
        imported.left_out.push(format!("any list of allowed devices in {error}"));
        None
    });
    let mut finder = Finder {
        site,
        cfg,
        found: BTreeMap::new(),
        left_to_yarn: site.list(NATIVE_PLUGINS).into_iter().collect(),
        imported,
    };
    finder.native_plugins();
    finder.device_classes(declared, options);
    for resource in finder.found.keys().filter(|resource| !declared.contains(*resource)) {
        finder.imported.warn(
            Concern::UndeclaredType,
            format!("the NodeManager does not start: {resource} has a plugin but is not in {RESOURCE_TYPES_KEY}"),
        );
    }
    declared.iter().for_each(|resource| finder.bare_type(resource));
    finder.found
}

impl Finder<'_> {
    fn native_plugins(&mut self) {
        let mut seen = BTreeSet::new();
        for resource in self.site.list(NATIVE_PLUGINS).into_iter().filter(|resource| seen.insert(resource.clone())) {
            let (section, discovery) = match resource.as_str() {
                NATIVE_GPU => ("gpu", self.gpus()),
                NATIVE_FPGA => ("fpga", self.fpgas()),
                _ => {
                    self.imported.warn(
                        Concern::DoesNotStart,
                        format!("the NodeManager does not start: {NATIVE_PLUGINS} cannot name {resource}"),
                    );
                    continue;
                }
            };
            if let Some(gap) = self.isolation_gap(section) {
                self.imported.warn(Concern::NotIsolated, format!("{resource} {gap}"));
            }
            self.found.extend(discovery.map(|discovery| (resource, discovery)));
        }
        let prefix = format!("{NATIVE_PLUGINS}.");
        for key in self.site.keys_under(&prefix).iter().filter(|key| !CARRIED_KEYS.contains(&&key[prefix.len()..])) {
            self.imported.left_out.push(format!("{key}, which only YARN's own plugin reads"));
        }
    }

    fn gpus(&mut self) -> Option<Value> {
        Some(match self.allowed_minors("gpu")? {
            Allowed::All => json!({"nvidia": {}}),
            Allowed::Only(minors) => {
                let any_of = Vec::from_iter(minors.iter().map(u32::to_string)).join("|");
                json!({"nvidia": {}, "select": {"attributes": {"minor": any_of}}})
            }
        })
    }

    fn fpgas(&mut self) -> Option<Value> {
        self.imported.left_out.push("programming an FPGA with the image that REQUESTED_FPGA_IP_ID names".into());
        let allowed = self.allowed_minors("fpga")?;
        // Entries read NAME/MAJOR:MINOR, and udev links each device number under /dev/char.
        let listed = self.site.list(&format!("{NATIVE_PLUGINS}.fpga.available-devices"));
        let numbers = listed.iter().filter_map(|device| device.split_once('/')?.1.split_once(':'));
        let numbers = numbers.filter_map(|(major, minor)| major.parse::<u32>().ok().zip(minor.parse().ok()));
        let major = self.cfg_value("fpga", "fpga.major-device-number").and_then(|major| major.parse::<u32>().ok());
        let paths: Vec<_> = match (&allowed, major) {
            _ if !listed.is_empty() => {
                let usable = numbers.filter(|(_, minor)| allowed.has(*minor));
                usable.map(|(major, minor)| format!("/dev/char/{major}:{minor}")).collect()
            }
            (Allowed::All, Some(major)) => vec![format!("/dev/char/{major}:*")],
            (Allowed::Only(minors), Some(major)) => {
                minors.iter().map(|minor| format!("/dev/char/{major}:{minor}")).collect()
            }
            (_, None) => {
                self.imported.warn(
                    Concern::Incomplete,
                    format!("{NATIVE_FPGA}: no file names the boards, so check that their nodes are /dev/acl*"),
                );
                match &allowed {
                    Allowed::All => vec!["/dev/acl*".into()],
                    Allowed::Only(minors) => {
                        let named = |minor| [format!("/dev/acl{minor}"), format!("/dev/acl*[!0-9]{minor}")];
                        minors.iter().flat_map(named).collect()
                    }
                }
            }
        };
        Some(json!({"files": {"paths": paths}}))
    }

    /// What both yarn-site.xml and container-executor.cfg allow. `None` if that is unclear: a guess could offer too much.
    fn allowed_minors(&mut self, kind: &str) -> Option<Allowed> {
        let (site_key, cfg_key) =
            (format!("{NATIVE_PLUGINS}.{kind}.allowed-{kind}-devices"), format!("{kind}.allowed-device-minor-numbers"));
        let lists = [(self.site.get(&site_key), site_key), (self.cfg_value(kind, &cfg_key), cfg_key)];
        let mut allowed = Allowed::All;
        for (list, key) in lists {
            let Some(list) = list.filter(|list| !list.is_empty() && !list.eq_ignore_ascii_case("auto")) else {
                continue;
            };
            // A GPU is INDEX:MINOR, and only the minor number names a device node.
            let minors: Option<Vec<u32>> =
                entries(&list).map(|entry| entry.rsplit(':').next()?.trim().parse().ok()).collect();
            let minors: BTreeSet<_> = minors.into_iter().flatten().filter(|minor| allowed.has(*minor)).collect();
            if minors.is_empty() {
                self.imported.left_out.push(format!("yarn.io/{kind}: {key} is malformed, or allows no device"));
                return None;
            }
            allowed = Allowed::Only(minors);
        }
        Some(allowed)
    }

    fn device_classes(&mut self, declared: &BTreeSet<String>, options: &Options) {
        let classes = self.site.list(DEVICE_CLASSES);
        if !self.site.is_true(FRAMEWORK_ENABLED) {
            let idle = classes
                .iter()
                .map(|class| format!("{class}, which YARN does not load: {FRAMEWORK_ENABLED} is not true"));
            return self.imported.left_out.extend(idle);
        }
        if self.site.get(DEVICE_CLASSES).is_some_and(|list| list.contains(char::is_whitespace)) {
            self.imported.warn(
                Concern::DoesNotStart,
                format!("the NodeManager does not start: {DEVICE_CLASSES} may hold no spaces"),
            );
        }
        let known = |class: &String| options.class_resources.get(class).map(String::as_str).or(bundled_resource(class));
        let claimed: BTreeSet<_> =
            classes.iter().filter_map(known).map(String::from).chain(self.site.list(NATIVE_PLUGINS)).collect();
        let is_free = |resource: &&String| !claimed.contains(*resource) && self.static_count(resource).is_none();
        let free: Vec<_> = declared.iter().filter(is_free).collect();
        let unknown = classes.iter().filter(|class| known(class).is_none()).count();
        let gap = self.isolation_gap("devices");
        for class in &classes {
            let resource = match (known(class), &free[..]) {
                (Some(resource), _) => resource,
                (None, [only]) if unknown == 1 => only.as_str(),
                (None, _) => {
                    self.imported.left_out.push(format!("{class}: name its resource with --class {class}=RESOURCE"));
                    self.left_to_yarn.extend(free.iter().copied().cloned());
                    continue;
                }
            };
            if let Some(gap) = &gap {
                self.imported.warn(Concern::NotIsolated, format!("{resource} {gap}"));
            }
            let is_nvidia = bundled_resource(class) == Some(PLUGGABLE_GPU);
            if !is_nvidia {
                self.imported.warn(
                    Concern::Incomplete,
                    format!("{resource}: set discovery.yarn.image to an image that holds Java, Hadoop and {class}"),
                );
            }
            self.found.insert(
                resource.into(),
                if is_nvidia { json!({"nvidia": {}}) } else { json!({"yarn": {"class": class}}) },
            );
        }
        if self.cfg_value("devices", "devices.denied-numbers").is_some() {
            self.imported.left_out.push("devices.denied-numbers: keep those devices out of the DevicePlugin".into());
        }
    }

    /// A type that no plugin serves: YARN counts it, and assigns nothing.
    fn bare_type(&mut self, resource: &str) {
        if self.found.contains_key(resource) || self.left_to_yarn.contains(resource) {
            return;
        }
        if let Some(why) = self.illegal_unit(resource) {
            return self.imported.left_out.push(format!("{resource}, because {why}; it stays in the site's files"));
        }
        let has = |setting| {
            self.site.get(&format!("{RESOURCE_TYPES_KEY}.{resource}.{setting}")).is_some_and(|v| !v.is_empty())
        };
        let count = self.static_count(resource).map(|count| count.parse::<u32>());
        if has("units") || has("tags") || matches!(count, Some(Err(_))) {
            return self
                .imported
                .left_out
                .push(format!("{resource}, which is not counted in devices; it stays in the site's files"));
        }
        let (count, is_gpu) = (count.and_then(Result::ok), [NATIVE_GPU, PLUGGABLE_GPU].contains(&resource));
        let (concern, fact) = match count {
            Some(_) => (Concern::NotIsolated, "is counted but not isolated"),
            None if is_gpu => (Concern::Unserved(resource.into()), "has no plugin in this directory"),
            None => (Concern::Unserved(resource.into()), "has no plugin or count in this directory"),
        };
        let (discovery, outcome) = match count {
            _ if is_gpu => (json!({"nvidia": {}}), "Heddle will offer every NVIDIA GPU that it finds"),
            Some(count) => (
                json!({"simulated": {"count": count}}),
                "every selected node gets this count until you name a real adapter",
            ),
            None => (json!({"simulated": {"count": 0}}), "it offers nothing until you name an adapter"),
        };
        self.imported.warn_of_outcome(concern, format!("{resource} {fact}"), outcome);
        self.found.insert(resource.into(), discovery);
    }

    /// What is wrong with the unit that is declared for `resource`, or written after its count, if YARN refuses it.
    fn illegal_unit(&self, resource: &str) -> Option<String> {
        let units_key = format!("{RESOURCE_TYPES_KEY}.{resource}.units");
        let declared = self.site.get(&units_key).unwrap_or_default();
        if !declared.is_empty() && [NATIVE_GPU, NATIVE_FPGA].contains(&resource) {
            return Some(format!("{units_key} has the illegal unit {declared:?} (YARN allows this type none)"));
        }
        let count = self.static_count(resource).unwrap_or_default();
        // As in `ResourceUtils.getUnits`. A value with no number before its letters, such as `${gpus}`, has no unit.
        let (number, suffix) = count.split_at(count.find(char::is_alphabetic).unwrap_or(count.len()));
        let suffix = if number.trim().parse::<i64>().is_ok() { suffix } else { "" };
        let units = [(units_key, declared), (format!("{STATIC_COUNT_PREFIX}{resource}"), suffix.to_owned())];
        let (key, unit) = units.into_iter().find(|(_, unit)| !unit.is_empty() && !UNITS.contains(&unit.as_str()))?;
        Some(format!("{key} has the illegal unit {unit:?} (YARN knows {})", UNITS.join(", ")))
    }

    /// Why the devices of the module in `section` of container-executor.cfg are not isolated, if they are not.
    fn isolation_gap(&self, section: &str) -> Option<String> {
        if self.site.get(EXECUTOR).is_none_or(|class| class == STOCK_DEFAULT_EXECUTOR) {
            return Some("is counted but not isolated: the default executor never assigns a device".into());
        }
        let is_off = !executor_cfg::is_enabled(self.cfg.as_deref()?, section);
        is_off.then(|| format!("cannot be isolated: [{section}] module.enabled is not true in {}", executor_cfg::FILE))
    }

    fn static_count(&self, resource: &str) -> Option<String> {
        self.site.get(&format!("{STATIC_COUNT_PREFIX}{resource}"))
    }

    fn cfg_value(&self, section: &str, key: &str) -> Option<String> {
        executor_cfg::get(self.cfg.as_deref()?, section, key).map(Into::into)
    }
}

enum Allowed {
    All,
    Only(BTreeSet<u32>),
}

impl Allowed {
    fn has(&self, minor: u32) -> bool {
        match self {
            Self::All => true,
            Self::Only(minors) => minors.contains(&minor),
        }
    }
}
