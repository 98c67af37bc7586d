//! Whether YARN's own device plugins can make the cgroup that each container then needs.

use heddle_core::hadoop::nodemanager::{
    CGROUPS, EXECUTOR, Executor, FRAMEWORK_ENABLED, NATIVE_PLUGINS, STOCK_DEFAULT_EXECUTOR, cgroup_hierarchy,
};
use heddle_core::hadoop::site::Site;
use heddle_core::hadoop::{executor_cfg, read_text};

use super::checks::{CGROUP_NOT_WRITABLE, ISOLATION_STOPS_JOBS, NO_DEVICES_CONTROLLER, SITE_WARNING};
use super::findings::Finding;
use super::host::Machine;

pub fn examine(site: &Site<'_>, machine: Option<&Machine>) -> Vec<Finding> {
    let has_no_cgroups = |class: String| class == STOCK_DEFAULT_EXECUTOR || class == Executor::Default.class();
    let native = site.list(NATIVE_PLUGINS);
    let mut modules: Vec<_> = native.iter().filter_map(|plugin| plugin.strip_prefix("yarn.io/")).collect();
    modules.extend(site.is_true(FRAMEWORK_ENABLED).then_some("devices"));
    if modules.is_empty() || site.get(EXECUTOR).is_none_or(has_no_cgroups) {
        return Vec::new();
    }
    let hierarchy = cgroup_hierarchy(site);
    let mut findings = of_executor(site, &modules, &hierarchy);
    // With this setting the NodeManager mounts the controller and makes its hierarchy as root.
    let mounts_its_own = site.is_true(&format!("{CGROUPS}.mount"));
    findings.extend(machine.filter(|_| !mounts_its_own).and_then(|machine| of_host(site, machine, &hierarchy)));
    findings
}

fn of_executor(site: &Site<'_>, modules: &[&str], hierarchy: &str) -> Vec<Finding> {
    let file = executor_cfg::FILE;
    let text = match read_text(site.host, file) {
        Ok(Some(text)) => text,
        Ok(None) => return vec![SITE_WARNING.on(file, "it is not in this directory, so it was not checked")],
        Err(error) => return vec![SITE_WARNING.on(file, format!("it was not checked: {error}"))],
    };
    let off = modules.iter().filter(|module| !executor_cfg::is_enabled(&text, module));
    let mut faults: Vec<_> = off.map(|module| format!("[{module}] module.enabled is not true")).collect();
    let mount_path = site.get(&format!("{CGROUPS}.mount-path"));
    for (key, yarns) in [("root", mount_path.as_deref()), ("yarn-hierarchy", Some(hierarchy))] {
        match (executor_cfg::get(&text, "cgroups", key), yarns) {
            (None, _) => faults.push(format!("[cgroups] has no {key}")),
            (Some(own), Some(yarns)) if own.trim_matches('/') != yarns.trim_matches('/') => {
                faults.push(format!("[cgroups] {key} is {own} where yarn-site.xml has {yarns}"));
            }
            _ => {}
        }
    }
    let effect =
        "YARN's device plugin sets up a devices cgroup for every container, so jobs that use no device fail too";
    Vec::from_iter(
        (!faults.is_empty()).then(|| ISOLATION_STOPS_JOBS.on(file, format!("{}: {effect}", faults.join(", ")))),
    )
}

/// As `CGroupsHandlerImpl.initializeControllerPaths` and `initializePreMountedCGroupController` go about it.
fn of_host(site: &Site<'_>, machine: &Machine, hierarchy: &str) -> Option<Finding> {
    let configured =
        site.get(&format!("{CGROUPS}.mount-path")).map(|root| format!("{}/devices", root.trim_end_matches('/')));
    let controller = configured.clone().or(machine.devices_controller.clone()).filter(|it| machine.has_directory(it));
    let Some(controller) = controller else {
        let why = match (&machine.devices_controller, configured) {
            (Some(actual), Some(configured)) => format!("it is mounted at {actual}, not at {configured}"),
            _ if machine.has_cgroup_v2 => "this host has cgroup v2, which has none".into(),
            _ => "it is not mounted".into(),
        };
        let need = "the NodeManager does not start: YARN's device plugins need the cgroup v1 devices controller";
        return Some(NO_DEVICES_CONTROLLER.on("host", format!("{need}, and {why}")));
    };
    let (own, user) = (format!("{controller}/{hierarchy}"), &machine.nm_user);
    let (parent, cause) = match machine.has_directory(&own) {
        true => (&own, format!("{user} may not write to {own}")),
        false => (&controller, format!("{own} is not there, and {user} may not create it")),
    };
    let history = "cgroups are rebuilt at boot, so a chmod or chown by hand lasts only until then";
    match machine.nm_may_write(parent) {
        Some(true) => None,
        Some(false) => Some(CGROUP_NOT_WRITABLE.on("host", format!("{cause}; {history}"))),
        None => {
            Some(SITE_WARNING.on("host", format!("there is no user {user}, so {own} was not checked: pass --nm-user")))
        }
    }
}
