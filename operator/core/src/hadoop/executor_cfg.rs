//! container-executor.cfg, which configures the Linux executor's setuid program.

use super::nodemanager::{cgroup_hierarchy, cgroup_root};
use super::site::Site;

pub const FILE: &str = "container-executor.cfg";

/// A setting, as section, key and value. The keys before the first section are in the section "".
type Entry<'a> = (&'a str, &'a str, &'a str);

/// Each line with the section that it is in, and its key and value if it is a setting.
fn lines(text: &str) -> impl Iterator<Item = (&str, &str, Option<(&str, &str)>)> {
    text.lines().scan("", |section, line| {
        let content = line.split('#').next().unwrap_or_default().trim();
        *section = content.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(section);
        Some((*section, line, content.split_once('=').map(|(key, value)| (key.trim(), value.trim()))))
    })
}

pub fn get<'a>(text: &'a str, section: &str, key: &str) -> Option<&'a str> {
    lines(text).find_map(|(within, _, entry)| entry.filter(|entry| within == section && entry.0 == key)).map(|e| e.1)
}

/// Whether the module that `section` configures is turned on.
pub fn is_enabled(text: &str, section: &str) -> bool {
    get(text, section, "module.enabled").is_some_and(|value| value.eq_ignore_ascii_case("true"))
}

/// `text` with one setting changed or added, and every other line as it was.
fn with(text: &str, (section, key, value): Entry<'_>) -> String {
    let setting = format!("{key}={value}");
    let header = format!("\n[{section}]");
    let mut all: Vec<_> = text.lines().collect();
    let defined = lines(text).position(|(within, _, entry)| within == section && entry.is_some_and(|e| e.0 == key));
    match (defined, lines(text).position(|(within, ..)| within == section)) {
        (Some(index), _) => all[index] = &setting,
        (None, Some(header)) => all.insert(header + 1, &setting),
        (None, None) => all.extend([header.as_str(), &setting]),
    }
    all.join("\n") + "\n"
}

/// `text` with what YARN's device framework needs in order to deny a device, and the settings that it lacked.
pub(super) fn with_device_module(text: &str, site: &Site<'_>) -> (String, Vec<String>) {
    let (root, hierarchy) = (cgroup_root(site), cgroup_hierarchy(site));
    let mut needed = vec![("cgroups", "yarn-hierarchy", &*hierarchy), ("cgroups", "root", &*root)];
    needed.retain(|(section, key, _)| get(text, section, key).is_none());
    if !is_enabled(text, "devices") {
        needed.push(("devices", "module.enabled", "true"));
    }
    let lacked = needed.iter().map(|(section, key, value)| format!("[{section}] {key}={value}")).collect();
    (needed.into_iter().fold(text.into(), |text, entry| with(&text, entry)), lacked)
}
